"""Planned sparse matrix products on explicit SIMD kernels.

The names in `__all__` are public: here, in `datasets`, `distributed`, `nn` and `ops_gnn`, and in `dgl` and its
modules. All else is private.
"""

import importlib
from types import ModuleType

from tilesparse import datasets, distributed, ops_gnn
from tilesparse.api import index_tensor as _index_tensor  # noqa: F401  (Exported programs need its operand.)
from tilesparse.api.aggregate import aggregate
from tilesparse.api.attention import attention
from tilesparse.api.construct import asmatrix, from_coo, from_csr, from_edge_index
from tilesparse.api.edge_softmax import edge_softmax
from tilesparse.api.graphs import add_self_loops, gcn_norm, normalize
from tilesparse.api.matrix import SparseMatrix
from tilesparse.api.plan import Plan, PlanStats, load_plan, plan
from tilesparse.api.products import spmm, spmv
from tilesparse.api.rearrange import block_diag, coalesce, sort
from tilesparse.api.reorder import reorder
from tilesparse.api.sampling import sample_rows, topk_rows
from tilesparse.api.sddmm import sddmm
from tilesparse.api.segments import gather_mm, segment_mm, segment_reduce
from tilesparse.api.selection import find_entries, row_entries, row_nnz, slice_rows, submatrix, to_block
from tilesparse.api.settings import get_num_threads, release_memory, set_num_threads, use_backend
from tilesparse.api.spgemm import SpgemmPlan, plan_spgemm, spgemm
from tilesparse.api.traversal import bfs
from tilesparse.frameworks.torch_loading import define_operator_before_loading
from tilesparse.io import load, save

__version__ = "0.1.0"

__all__ = [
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
    "distributed",
    "edge_softmax",
    "find_entries",
    "from_coo",
    "from_csr",
    "from_edge_index",
    "gather_mm",
    "gcn_norm",
    "get_num_threads",
    "load",
    "load_plan",
    "normalize",
    "ops_gnn",
    "plan",
    "plan_spgemm",
    "release_memory",
    "reorder",
    "row_entries",
    "row_nnz",
    "sample_rows",
    "save",
    "sddmm",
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
    "use_backend",
]

define_operator_before_loading()


def __getattr__(name: str) -> ModuleType:
    """`nn` imports PyTorch, so it waits until it is asked for, and is not in `__all__`."""
    if name != "nn":
        raise AttributeError(f"module 'tilesparse' has no attribute {name!r}")
    return importlib.import_module("tilesparse.nn")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
