"""Making `import torch_scatter` and the other extensions resolve to ours."""

import importlib
import importlib.util
import pkgutil
import sys

from tilesparse.pyg.operators import publish

# Each extension, and the namespace of its operators in `torch.ops`.
_NAMESPACES = {
    "torch_scatter": "torch_scatter",
    "torch_sparse": "torch_sparse",
    "torch_cluster": "torch_cluster",
    "pyg_lib": "pyg",
}


def alias_missing() -> None:
    """Give our modules the names of the extensions that are not installed."""
    missing = [name for name in _NAMESPACES if importlib.util.find_spec(name) is None]
    for name in missing:
        package = sys.modules[name] = importlib.import_module(f"tilesparse.pyg.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            sys.modules[module.name.removeprefix("tilesparse.pyg.")] = importlib.import_module(module.name)
    publish([_NAMESPACES[name] for name in missing])
