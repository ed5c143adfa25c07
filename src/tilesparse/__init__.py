"""Planned sparse matrix products on explicit SIMD kernels.

The names in `__all__`, here and in `tilesparse.datasets`, are public. Every other module is private.
"""

from tilesparse import datasets
from tilesparse.api.construct import asmatrix, from_coo, from_csr, from_edge_index
from tilesparse.api.graphs import add_self_loops, normalize
from tilesparse.api.matrix import SparseMatrix
from tilesparse.api.plan import Plan, PlanStats, load_plan, plan
from tilesparse.api.products import spmm
from tilesparse.api.reorder import reorder
from tilesparse.api.settings import get_num_threads, release_memory, set_num_threads, use_backend
from tilesparse.io import load, save

__version__ = "0.1.0"

__all__ = [
    "Plan",
    "PlanStats",
    "SparseMatrix",
    "add_self_loops",
    "asmatrix",
    "datasets",
    "from_coo",
    "from_csr",
    "from_edge_index",
    "get_num_threads",
    "load",
    "load_plan",
    "normalize",
    "plan",
    "release_memory",
    "reorder",
    "save",
    "set_num_threads",
    "spmm",
    "use_backend",
]
