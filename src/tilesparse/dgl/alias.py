"""Making `import dgl` resolve here."""

import importlib
import sys
from typing import Any

from tilesparse.dgl.base import DGLError, lacking

# Those of our modules that have a namesake in DGL.
_MODULES = (
    *("base", "function", "ops", "ops.segment", "random", "readout", "sampling", "sparse", "transforms", "traversal"),
    *("udf", "utils", "data", "data.utils", "dataloading", "nn", "nn.functional", "nn.pytorch", "nn.pytorch.conv"),
    *("nn.pytorch.glob", "nn.pytorch.hetero", "nn.pytorch.linear"),
)
# DGL's other modules whose names we have, and where we have them.
_ELSEWHERE = {
    "": ("batch", "convert", "heterograph", "subgraph", "_ffi"),
    ".base": ("_ffi.base",),
    ".data": ("data.citation_graph", "data.dgl_dataset", "data.graph_serialize"),
    ".dataloading": ("dataloading.base", "dataloading.dataloader", "dataloading.neighbor_sampler"),
    ".nn.functional": ("nn.pytorch.softmax",),
    ".nn.pytorch.conv": tuple(
        f"nn.pytorch.conv.{name}conv" for name in ("graph", "sage", "gin", "gat", "gatv2", "relgraph", "hgt")
    ),
    ".sampling": ("sampling.neighbor",),
}


class _Refuser:
    """Without it, Python would look for DGL's other modules among our private ones."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("dgl."):
            raise ModuleNotFoundError(lacking(name))


def install() -> None:
    """From now on, `import dgl` and its submodules give ours. DGL itself must not have been imported."""
    ours = sys.modules["tilesparse.dgl"]
    if sys.modules.setdefault("dgl", ours) is not ours:
        raise DGLError("DGL itself has been imported already; call install() before anything imports it")
    for name in _MODULES:
        sys.modules[f"dgl.{name}"] = importlib.import_module(f"tilesparse.dgl.{name}")
    for place, names in _ELSEWHERE.items():
        sys.modules.update({f"dgl.{name}": sys.modules[f"tilesparse.dgl{place}"] for name in names})
    if _Refuser not in sys.meta_path:
        sys.meta_path.insert(0, _Refuser)
