"""DGL's sparse matrices."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.sparse.construct import *
from tilesparse.dgl.sparse.elementwise import *
from tilesparse.dgl.sparse.matrix import SparseMatrix as SparseMatrix
from tilesparse.dgl.sparse.products import *
from tilesparse.dgl.sparse.reductions import *

publish(__name__)

# The operators that are methods too. They need the class, so they join it afterwards.
_SYMBOLS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "rmul": "mul",
    "truediv": "div",
    "pow": "power",
    "neg": "neg",
    "matmul": "matmul",
}
_METHODS = {f"__{symbol}__": name for symbol, name in _SYMBOLS.items()}
_METHODS |= {name: name for name in ("reduce", "sum", "smax", "smin", "smean", "sprod", "softmax", "neg", "inv")}
for _method, _name in _METHODS.items():
    setattr(SparseMatrix, _method, globals()[_name])
