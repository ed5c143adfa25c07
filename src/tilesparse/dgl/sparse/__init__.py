"""DGL's sparse matrices."""

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.sparse.construct import (
    diag,
    from_coo,
    from_csc,
    from_csr,
    from_torch_sparse,
    identity,
    spmatrix,
    to_torch_sparse_coo,
    to_torch_sparse_csc,
    to_torch_sparse_csr,
    val_like,
)
from tilesparse.dgl.sparse.elementwise import (
    add,
    div,
    inv,
    mul,
    neg,
    power,
    sp_add_v,
    sp_broadcast_v,
    sp_div_v,
    sp_mul_v,
    sp_sub_v,
    sub,
)
from tilesparse.dgl.sparse.matrix import SparseMatrix
from tilesparse.dgl.sparse.products import bsddmm, bspmm, matmul, sddmm, spmm, spspmm
from tilesparse.dgl.sparse.reductions import reduce, smax, smean, smin, softmax, sprod, sum

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "SparseMatrix",
    "add",
    "bsddmm",
    "bspmm",
    "diag",
    "div",
    "from_coo",
    "from_csc",
    "from_csr",
    "from_torch_sparse",
    "identity",
    "inv",
    "matmul",
    "mul",
    "neg",
    "power",
    "reduce",
    "sddmm",
    "smax",
    "smean",
    "smin",
    "softmax",
    "sp_add_v",
    "sp_broadcast_v",
    "sp_div_v",
    "sp_mul_v",
    "sp_sub_v",
    "spmatrix",
    "spmm",
    "sprod",
    "spspmm",
    "sub",
    "sum",
    "to_torch_sparse_coo",
    "to_torch_sparse_csc",
    "to_torch_sparse_csr",
    "val_like",
]

_SYMBOLS = {"add": add, "sub": sub, "mul": mul, "rmul": mul, "truediv": div, "pow": power, "neg": neg, "matmul": matmul}
_METHODS: dict[str, object] = {f"__{name}__": function for name, function in _SYMBOLS.items()}
_METHODS |= {
    name: globals()[name] for name in ("reduce", "sum", "smax", "smin", "smean", "sprod", "softmax", "neg", "inv")
}
for _name, _method in _METHODS.items():
    setattr(SparseMatrix, _name, _method)
