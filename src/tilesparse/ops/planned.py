"""The analyses of a structure and of its transpose, each made when a device first needs it."""

import json
from typing import Any

from tilesparse.formats.cpu_tiles import Layout
from tilesparse.formats.csr import Array
from tilesparse.frameworks.numpy import adapter as numpy
from tilesparse.ops.executor import Place, place_on
from tilesparse.ops.stopwatch import stopwatch
from tilesparse.ops.structure import Structure
from tilesparse.planning.planner import Analysis, Options, analyse, devices_of
from tilesparse.planning.program import AmbProgram, Program
from tilesparse.planning.vector_planner import analyse_for_vectors, is_for_vectors

_HOST = place_on(numpy, "cpu", None)


class Planned:
    """Shared by a plan, its transpose and its copies with other values.

    `model` is the device that it was made for. A loaded plan knows no `place` where that device is.
    """

    def __init__(self, structure: Structure, options: Options, model: str, place: Place | None = None) -> None:
        self.structure, self.options, self.model = structure, options, model
        self.options_json = json.dumps(options)  # as an exported program carries them
        self._place = _HOST if model == "cpu" else place
        self._analyses: dict[tuple[bool, str], Analysis] = {}
        self.resident: dict[Any, Any] = {}  # see `resident.py`

    def adopt(self, analysis: Analysis) -> None:
        """Take a saved analysis of the structure as it stands."""
        self._analyses[False, self.model] = analysis

    def analysis(self, flipped: bool, place: Place | None = None) -> Analysis:
        """The analysis for a place, by default the plan's own."""
        place = place or self._place
        key = flipped, self.model if place is None else place.model
        if key not in self._analyses:
            csr, options = self.structure.compressed(flipped).csr, self.options
            race = stopwatch(place, csr, options) if place and options.tune else None
            if is_for_vectors(options):
                self._analyses.setdefault(key, analyse_for_vectors(csr, options, key[1], race))
            else:
                self._analyses.setdefault(key, analyse(csr, options, devices_of(key[1], options), race))
        return self._analyses[key]

    def amb(self, flipped: bool, place: Place = _HOST) -> AmbProgram | None:
        """The program for a place, if it is in the AMB format. That serves vectors alone."""
        program = self.analysis(flipped, place).program
        return program if isinstance(program, AmbProgram) else None

    def layout(self, flipped: bool) -> tuple[Layout, Array | None]:
        """The layout for the CPU's two engines, and the position of each of its values."""
        program = self.analysis(flipped, _HOST).program
        return (program.layout, program.positions) if isinstance(program, Program) else self.structure.layout(flipped)
