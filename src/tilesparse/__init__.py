"""Fast sparse matrix products and graph neural network operators, for NumPy, PyTorch and MindSpore.

The names in `__all__` are public: here, in `datasets`, `distributed`, `nn`, `ops_gnn` and `scipy`, and in `dgl`,
`pyg` and their modules. All else is private. The examples in docstrings assume `import numpy as np`,
`import tilesparse as ts` and, where they use it, `import torch`.
"""

import importlib
from typing import TYPE_CHECKING

from tilesparse import datasets, ops_gnn
from tilesparse.api import index_tensor as _index_tensor  # noqa: F401  (Exported programs need its operand.)
from tilesparse.api.geometry.farthest_points import farthest_points
from tilesparse.api.geometry.grid import grid_cluster
from tilesparse.api.geometry.search import knn, radius
from tilesparse.api.matrix.construct import asmatrix, from_coo, from_csr, from_edge_index
from tilesparse.api.matrix.simple import diags, eye, from_dense
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.messages.aggregate import aggregate
from tilesparse.api.messages.attention import attention
from tilesparse.api.messages.edge_softmax import edge_softmax
from tilesparse.api.messages.gates import gatv2_scores
from tilesparse.api.messages.scatter import gather, scatter
from tilesparse.api.messages.sddmm import sddmm
from tilesparse.api.messages.segments import gather_mm, segment_gather, segment_mm, segment_reduce
from tilesparse.api.plan.reorder import reorder
from tilesparse.api.products.graph_conv import graph_conv
from tilesparse.api.products.spgemm import SpgemmPlan, plan_spgemm, spgemm
from tilesparse.api.products.spmm import spmm, spmv
from tilesparse.api.settings import get_num_threads, release_memory, set_num_threads, use_backend
from tilesparse.api.structure.adjacency import add_self_loops, gcn_norm, normalize
from tilesparse.api.structure.csr_view import CsrView
from tilesparse.api.structure.matching import graclus
from tilesparse.api.structure.random_walk import random_walk
from tilesparse.api.structure.rearrange import coalesce, sort, tril, triu
from tilesparse.api.structure.sample_neighbors import sample_neighbors
from tilesparse.api.structure.sampling import sample_rows, topk_rows
from tilesparse.api.structure.selection import find_entries, row_entries, row_nnz, slice_rows, submatrix, to_block
from tilesparse.api.structure.stacking import block_diag, hstack, vstack
from tilesparse.api.structure.traversal import bfs
from tilesparse.frameworks.torch.loading import define_operator_before_loading
from tilesparse.io import load, save

__version__ = "0.1.0"

__all__ = [
    "CsrView",
    "Plan",
    "PlanStats",
    "SparseMatrix",
    "SpgemmPlan",
    "add_self_loops",
    "aggregate",
    "asmatrix",
    "attention",
    "bfs",
    "block_diag",
    "coalesce",
    "datasets",
    "diags",
    "distributed",
    "edge_softmax",
    "eye",
    "farthest_points",
    "find_entries",
    "from_coo",
    "from_csr",
    "from_dense",
    "from_edge_index",
    "gather",
    "gather_mm",
    "gatv2_scores",
    "gcn_norm",
    "get_num_threads",
    "graclus",
    "graph_conv",
    "grid_cluster",
    "hstack",
    "knn",
    "load",
    "load_plan",
    "normalize",
    "ops_gnn",
    "plan",
    "plan_spgemm",
    "radius",
    "random_walk",
    "release_memory",
    "reorder",
    "row_entries",
    "row_nnz",
    "sample_neighbors",
    "sample_rows",
    "save",
    "scatter",
    "sddmm",
    "segment_gather",
    "segment_mm",
    "segment_reduce",
    "set_num_threads",
    "slice_rows",
    "sort",
    "spgemm",
    "spmm",
    "spmv",
    "submatrix",
    "to_block",
    "topk_rows",
    "tril",
    "triu",
    "use_backend",
    "vstack",
]

define_operator_before_loading()

if TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.
    from tilesparse import distributed
    from tilesparse import nn as nn
    from tilesparse import scipy as scipy
    from tilesparse.api.plan.plan import Plan, PlanStats, load_plan, plan
else:

    def __getattr__(name: str) -> object:
        """Import on first use what takes long: `nn` imports PyTorch, and a plan is a SciPy `LinearOperator`.

        `nn` is not in `__all__`, since PyTorch may be absent.
        """
        if name in ("nn", "distributed", "scipy"):
            return importlib.import_module(f"tilesparse.{name}")
        if name not in ("Plan", "PlanStats", "load_plan", "plan"):
            raise AttributeError(f"module 'tilesparse' has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module("tilesparse.api.plan.plan"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
