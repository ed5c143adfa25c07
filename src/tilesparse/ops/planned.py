"""The analyses of a structure and of its transpose, each made when a device first needs it."""

from typing import Any, cast

from tilesparse.formats.csr import Array
from tilesparse.formats.layout import Layout
from tilesparse.frameworks import numpy
from tilesparse.ops.backend import Place, place_on
from tilesparse.ops.stopwatch import stopwatch
from tilesparse.ops.structure import Structure
from tilesparse.planning.planner import Analysis, Options, analyse, devices_of
from tilesparse.planning.program import Program

_HOST = place_on(numpy, "cpu", None)


class Planned:
    """Shared by a plan, its transpose and its copies with other values.

    `model` is the device that it was made for. A loaded plan knows no `place` where that device is.
    """

    def __init__(self, structure: Structure, options: Options, model: str, place: Place | None = None) -> None:
        self.structure, self.options, self.model = structure, options, model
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
            self._analyses.setdefault(key, analyse(csr, options, devices_of(key[1], options), race))
        return self._analyses[key]

    def layout(self, flipped: bool) -> tuple[Layout, Array]:
        """The CPU's layout, and the position of each of its values."""
        program = cast(Program, self.analysis(flipped, _HOST).program)
        return program.layout, program.positions
