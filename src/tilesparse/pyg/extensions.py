"""Making `import torch_scatter` and the other extensions resolve to ours, and telling PyG that they are there."""

import importlib
import importlib.util
import pkgutil
import sys
from types import ModuleType
from typing import Union

from torch import Tensor
from torch.serialization import add_safe_globals

from tilesparse.pyg.operators import publish
from tilesparse.pyg.patches import Patches, Replacements

# For each extension: the namespace of its operators in `torch.ops`, and the flags by which PyG knows what it offers.
# WITH_SEGMM and WITH_GMM stay off, because PyG's paths behind them change its results. `RGCNConv` takes one mean over
# all relations, `HeteroLinear` fails without rows and picks its path by a timing, and `HeteroDictLinear` can mix up
# its types.
_EXTENSIONS = {
    "torch_scatter": ("torch_scatter", ("TORCH_SCATTER",)),
    "torch_sparse": ("torch_sparse", ("TORCH_SPARSE",)),
    "torch_cluster": ("torch_cluster", ("TORCH_CLUSTER", "TORCH_CLUSTER_BATCH_SIZE")),
    "pyg_lib": (
        "pyg",
        (
            *("PYG_LIB", "SOFTMAX", "INDEX_SORT", "EDGE_TIME_NEIGHBOR_SAMPLE", "WEIGHTED_NEIGHBOR_SAMPLE"),
            *("GRID_CLUSTER", "GRACLUS", "FPS", "KNN", "RADIUS", "NEAREST"),
        ),
    ),
}


def alias_missing(patches: Patches) -> dict[str, ModuleType]:
    """Give our packages the names of the extensions that are not installed, and return them by name."""
    missing = [name for name in _EXTENSIONS if name not in sys.modules and importlib.util.find_spec(name) is None]
    for name in missing:
        package = importlib.import_module(f"tilesparse.pyg.{name}")
        own = [module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
        modules = {each.removeprefix("tilesparse.pyg."): each for each in (package.__name__, *own)}
        for theirs, ours in getattr(package, "SUBMODULES", {}).items():
            modules[f"{name}.{theirs}"] = f"{package.__name__}.{ours}"
        for alias, module in modules.items():
            patches.set_item(sys.modules, alias, importlib.import_module(module))
    if "torch_sparse" in missing:
        sparse = sys.modules["torch_sparse"]
        add_safe_globals([sparse.SparseTensor, sparse.SparseStorage, *sparse.PICKLED_AS])
    publish([_EXTENSIONS[name][0] for name in missing])
    return {name: sys.modules[name] for name in missing}


def show_to_pyg(patches: Patches, ours: dict[str, ModuleType]) -> None:
    """PyG looked for the extensions when it was imported. Set what it would have set had it found these."""
    typing = sys.modules["torch_geometric.typing"]
    # PyG has `object`, or a placeholder of its own, for each package that it could not import.
    replacements: Replacements = [(getattr(typing, name, object), package) for name, package in ours.items()]
    if sparse := ours.get("torch_sparse"):
        replacements += [(getattr(typing, name), getattr(sparse, name)) for name in ("SparseTensor", "SparseStorage")]
        replacements += [(typing.Adj, Union[Tensor, sparse.SparseTensor])]  # noqa: UP007 (PyG reads it as a `Union`)
    patches.replace_everywhere([(old, new) for old, new in replacements if old is not object])
    found: dict[str, object] = {f"WITH_{flag}": True for name in ours for flag in _EXTENSIONS[name][1]}
    found |= ours
    if "torch_cluster" in ours:  # Before 2.8, PyG's modules hold None for each function that they could not import.
        found |= {name: getattr(ours["torch_cluster"], name) for name in ours["torch_cluster"].__all__}
    patches.fill_in_pyg(found)
