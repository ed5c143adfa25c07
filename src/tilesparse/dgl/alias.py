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
    if _Refuser not in sys.meta_path:
        sys.meta_path.insert(0, _Refuser)
