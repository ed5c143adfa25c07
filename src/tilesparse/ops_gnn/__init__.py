"""The interface of ops-gnn, Ascend's library for graph neural networks. docs/ops-gnn.md is the manual.

`add_sample` and `segment_max_csr` take the arrays of any framework. The other operators take PyTorch's tensors, and are
imported on first use.
"""

import importlib
import importlib.util
import sys
from typing import TYPE_CHECKING

from tilesparse.api.messages.add_sample import add_sample
from tilesparse.api.messages.segment_max_csr import segment_max_csr

segment_max_csr_legacy = segment_max_csr

__all__ = [
    "OptTensor",
    "Tensor",
    "add_sample",
    "bspmm",
    "coalesce",
    "coo_row_wise_per_etype_sampling",
    "coo_row_wise_sampling",
    "csr_row_wise_per_etype_sampling_uniform",
    "csr_row_wise_sampling",
    "csr_row_wise_sampling_uniform",
    "csr_row_wise_sampling_uniform_fused",
    "csr_row_wise_topk",
    "csr_transpose",
    "disjoint_union_coo",
    "edge_softmax",
    "fps",
    "gather_coo",
    "gather_csr",
    "graclus_cluster",
    "grid_cluster",
    "ind2ptr",
    "index_sort",
    "knn",
    "knn_graph",
    "matrix_exp",
    "native_available",
    "nearest",
    "non_diag_mask",
    "ptr2ind",
    "radius",
    "radius_graph",
    "random_walk",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "sddmm_csr",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_logsumexp",
    "segment_max_coo",
    "segment_max_csr",
    "segment_max_csr_legacy",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_reduce",
    "segment_sum_coo",
    "segment_sum_csr",
    "sort_edge_index",
    "spmm",
    "spmm_max_csr",
    "spspmm",
    "torch_sparse_random_walk",
    "torch_sparse_random_walk_with_rand",
]

# A name comes from the first of these that has it. No module here may be named like a function, or it would hide it.
_MODULES = (
    *(f"ops_gnn.{name}" for name in ("typing", "groups", "structure", "products", "samplers", "searches", "walks")),
    *("pyg.torch_cluster", "pyg.torch_scatter"),
)

if TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.
    from tilesparse.ops_gnn.groups import (
        edge_softmax,
        native_available,
        scatter_log_softmax,
        scatter_logsumexp,
        scatter_softmax,
        scatter_std,
        segment_logsumexp,
        segment_reduce,
    )
    from tilesparse.ops_gnn.products import bspmm, matrix_exp, sddmm_csr, spmm, spmm_max_csr, spspmm
    from tilesparse.ops_gnn.samplers import (
        coo_row_wise_per_etype_sampling,
        coo_row_wise_sampling,
        csr_row_wise_per_etype_sampling_uniform,
        csr_row_wise_sampling,
        csr_row_wise_sampling_uniform,
        csr_row_wise_sampling_uniform_fused,
        csr_row_wise_topk,
    )
    from tilesparse.ops_gnn.searches import knn, knn_graph, radius, radius_graph
    from tilesparse.ops_gnn.structure import (
        coalesce,
        csr_transpose,
        disjoint_union_coo,
        ind2ptr,
        index_sort,
        non_diag_mask,
        ptr2ind,
        sort_edge_index,
    )
    from tilesparse.ops_gnn.typing import OptTensor, Tensor
    from tilesparse.ops_gnn.walks import torch_sparse_random_walk, torch_sparse_random_walk_with_rand
    from tilesparse.pyg.torch_cluster import graclus_cluster, grid_cluster, random_walk
    from tilesparse.pyg.torch_cluster.fps import fps
    from tilesparse.pyg.torch_cluster.nearest import nearest
    from tilesparse.pyg.torch_scatter.scatter import (
        scatter,
        scatter_add,
        scatter_max,
        scatter_mean,
        scatter_min,
        scatter_mul,
        scatter_sum,
    )
    from tilesparse.pyg.torch_scatter.segment_coo import (
        gather_coo,
        segment_add_coo,
        segment_coo,
        segment_max_coo,
        segment_mean_coo,
        segment_min_coo,
        segment_sum_coo,
    )
    from tilesparse.pyg.torch_scatter.segment_csr import (
        gather_csr,
        segment_add_csr,
        segment_csr,
        segment_mean_csr,
        segment_min_csr,
        segment_sum_csr,
    )
else:
    _NAMES = frozenset(__all__)
    if not (sys.modules.get("torch") or importlib.util.find_spec("torch")):  # so that `import *` works without it
        __all__ = [name for name in __all__ if name in globals()]

    def __getattr__(name: str) -> object:
        if name not in _NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (importlib.import_module(f"tilesparse.{module}") for module in _MODULES)
        return globals().setdefault(name, next(vars(module)[name] for module in modules if name in vars(module)))


def __dir__() -> list[str]:
    return list(__all__)
