"""The named suites, and the matrices that a benchmark takes when it is given none."""

from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.suites import Suites, grids
from tilesparse.cli.common.sources import Source

_NAMED = {
    "large": ("gen:reddit", "gen:products", "gen:arxiv", "gen:mycielskian15"),
    "controls": ("gen:uniform", "gen:stencil"),
}
TRAINING = {"quick": [Source("gen:arxiv@0.1")]}
SCALE = {"quick": [Source("gen:products@0.1")]}
# Graphs of about two million entries, each beside itself at ten times the size.
GROWTH_PAIRS = (("gen:arxiv", "gen:arxiv@10"), ("gen:hub", "gen:hub@10"))


def named_suite(name: str, op: str, settings: Settings) -> Suites:
    """The suite that `--suite` names. The size of the grids depends on the operator and the settings."""
    return grids(op, settings) if name == "grids" else {name: [Source(text) for text in _NAMED[name]]}
