"""The analyses of a structure and of its transpose, each made when first needed."""

from tilesparse.formats.csr import Array
from tilesparse.formats.layout import Layout
from tilesparse.ops.structure import Structure
from tilesparse.planning.planner import Analysis, Options, analyse


class Planned:
    """Shared by a plan, its transpose and its copies with other values."""

    def __init__(self, structure: Structure, options: Options, known: dict[bool, Analysis]) -> None:
        self.structure, self.options, self._analyses = structure, options, known

    def analysis(self, flipped: bool) -> Analysis:
        if flipped not in self._analyses:
            self._analyses.setdefault(flipped, analyse(self.structure.compressed(flipped).csr, self.options))
        return self._analyses[flipped]

    def layout(self, flipped: bool) -> tuple[Layout, Array]:
        """The layout, and the position of each of its values."""
        program = self.analysis(flipped).program
        return program.layout, program.positions
