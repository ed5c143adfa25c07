"""The manual's list of DGL's names. `python tests/dgl_names.py > docs/dgl-names.md` writes it from the code."""

import importlib
import inspect
import textwrap
from types import ModuleType

import tilesparse.dgl as dgl

INTRODUCTION = """# DGL's names

[`tilesparse.dgl`](dgl.md) has these names, with DGL's parameters. Each is listed once, and can also be reached wherever
else DGL has it: most transforms and readouts in `dgl`, every layer in `dgl.nn` and `dgl.nn.pytorch`, and DGL's deep
paths such as `dgl.nn.pytorch.conv.cfconv`. `tests/dgl_names.py` writes this page."""

LAYERS = "conv glob hetero linear link gt factory utils sparse_emb network_emb explain"
MODULES = (
    *["transforms", "readout", "traversal", "propagate", "geometry", "function", "ops", "sparse"],
    *(f"nn.pytorch.{name}" for name in LAYERS.split()),
    *["nn.functional", "optim", "sampling", "dataloading", "dataloading.negative_sampler", "data.utils", "data"],
    *["random", "init", "udf", "utils", "base", "backend", "multiprocessing"],
)
CLASSES = {"DGLGraph": dgl.graph(([0], [0])), "dgl.sparse.SparseMatrix": dgl.sparse.identity((1, 1))}


def _section(title, names):
    return f"## `{title}`\n\n" + textwrap.fill(", ".join(f"`{name}`" for name in sorted(names, key=str.lower)), 120)


def _own_names(module):
    return [name for name in module.__all__ if not isinstance(getattr(module, name), ModuleType)]


def page():
    """A thing that several modules have is listed under the first, and `dgl` itself has those that are left."""
    listed, sections = set(), []
    for path in (*(f"dgl.{name}" for name in MODULES), "dgl"):
        module = importlib.import_module(f"tilesparse.{path}")
        keys = {(name, id(getattr(module, name))) for name in _own_names(module)} - listed
        listed |= keys
        if keys:
            sections.append(_section(path, [name for name, _ in sorted(keys)]))
    members = [
        _section(title, [name for name, _ in inspect.getmembers_static(example) if name[0] != "_"])
        for title, example in CLASSES.items()
    ]
    return "\n\n".join([INTRODUCTION, sections.pop(), members[0], *sections, members[1]]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
