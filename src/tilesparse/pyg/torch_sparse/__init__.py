"""The interface of torch_sparse, without METIS."""

from tilesparse.pyg.torch_sparse import subgraphs
from tilesparse.pyg.torch_sparse.bandwidth import reverse_cuthill_mckee
from tilesparse.pyg.torch_sparse.concatenation import cat
from tilesparse.pyg.torch_sparse.convert import from_scipy, from_torch_sparse, to_scipy, to_torch_sparse
from tilesparse.pyg.torch_sparse.coo import coalesce, eye, spadd, spmm, spspmm
from tilesparse.pyg.torch_sparse.diag import fill_diag, get_diag, remove_diag, set_diag
from tilesparse.pyg.torch_sparse.elementwise import add, add_, add_nnz, add_nnz_, mul, mul_, mul_nnz, mul_nnz_
from tilesparse.pyg.torch_sparse.products import matmul
from tilesparse.pyg.torch_sparse.reduce import max, mean, min, sum
from tilesparse.pyg.torch_sparse.selection import (
    __narrow_diag__,
    index_select,
    index_select_nnz,
    masked_select,
    masked_select_nnz,
    narrow,
    permute,
    select,
)
from tilesparse.pyg.torch_sparse.storage import SparseStorage
from tilesparse.pyg.torch_sparse.subgraphs import random_walk, saint_subgraph, sample, sample_adj
from tilesparse.pyg.torch_sparse.tensor import SparseTensor
from tilesparse.pyg.torch_sparse.transposition import t, transpose

__version__ = "0.6.18"

__all__ = [
    "SparseStorage",
    "SparseTensor",
    "__narrow_diag__",
    "__version__",
    "add",
    "add_",
    "add_nnz",
    "add_nnz_",
    "cat",
    "coalesce",
    "eye",
    "fill_diag",
    "from_scipy",
    "from_torch_sparse",
    "get_diag",
    "index_select",
    "index_select_nnz",
    "masked_select",
    "masked_select_nnz",
    "matmul",
    "max",
    "mean",
    "min",
    "mul",
    "mul_",
    "mul_nnz",
    "mul_nnz_",
    "narrow",
    "permute",
    "random_walk",
    "remove_diag",
    "reverse_cuthill_mckee",
    "saint_subgraph",
    "sample",
    "sample_adj",
    "select",
    "set_diag",
    "spadd",
    "spmm",
    "spspmm",
    "sum",
    "t",
    "to_scipy",
    "to_torch_sparse",
    "transpose",
]

# The modules of torch_sparse that have another name here, and ours that has their functions.
SUBMODULES = {
    "cat": "concatenation",
    "matmul": "products",
    "transpose": "transposition",
    **dict.fromkeys(["add", "mul"], "elementwise"),
    **dict.fromkeys(["coalesce", "eye", "spadd", "spmm", "spspmm"], "coo"),
    **dict.fromkeys(["index_select", "masked_select", "narrow", "permute", "select"], "selection"),
    **dict.fromkeys(["rw", "saint", "sample"], "subgraphs"),
}
rw = saint = subgraphs  # Each of the others is hidden by the function of its name.

# The names in torch_sparse's own pickles, as `torch.serialization.add_safe_globals` takes them.
PICKLED_AS = [(SparseTensor, "torch_sparse.tensor.SparseTensor"), (SparseStorage, "torch_sparse.storage.SparseStorage")]
