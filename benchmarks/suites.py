"""The named suites, and the matrices that a benchmark takes when it is given none."""

from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.suites import Suites
from tilesparse.cli.common.sources import Source
from tilesparse.runtime.host import describe_host

_NAMED = {
    "large": ("gen:reddit", "gen:products", "gen:arxiv", "gen:mycielskian15"),
    "controls": ("gen:uniform", "gen:stencil"),
}
TRAINING = {"quick": [Source("gen:arxiv@0.1")]}
SCALE = {"quick": [Source("gen:products@0.1")]}
# Graphs of about two million entries, each beside itself at ten times the size.
GROWTH_PAIRS = (("gen:arxiv", "gen:arxiv@10"), ("gen:hub", "gen:hub@10"))

_GRID_ENTRIES = {"stencil": 13.5e6, "fem": 8.2e6}  # at scale 1
_DEVICE_CACHE_BYTES = 50 << 20  # an H100's


def grids(op: str, settings: Settings) -> Suites:
    """A stencil and a finite-element matrix, whose CSR arrays are ten times the last-level cache.

    For SpGEMM they are a twelfth of that, since the result is several times larger than they are.
    """
    cache = describe_host().l3_bytes if settings.device == "cpu" else _DEVICE_CACHE_BYTES
    nbytes = 10 * cache / (12 if op == "spgemm" else 1)
    nnz = nbytes / (12 if settings.dtype == "float64" else 8)
    return {"grids": [Source(f"gen:{name}@{nnz / full:.2g}") for name, full in _GRID_ENTRIES.items()]}


def named_suite(name: str, op: str, settings: Settings) -> Suites:
    """The suite that `--suite` names. The size of the grids depends on the operator and the settings."""
    return grids(op, settings) if name == "grids" else {name: [Source(text) for text in _NAMED[name]]}
