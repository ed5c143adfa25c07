"""Transposes."""

from torch import Tensor

from tilesparse.pyg.torch_sparse.coo import coalesce
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method, rebuilt


@method()
def t(src: SparseTensor) -> SparseTensor:
    """The transpose. The cached layouts of rows and of columns change places."""
    row, order = src.storage.row(), src.storage.csr2csc()
    parts = {"row": src.storage.col().index_select(0, order), "col": row.index_select(0, order)}
    given = src.storage.parts()
    if "value" in given:
        parts["value"] = given["value"].index_select(0, order)
    for pair in [["rowptr", "colptr"], ["rowcount", "colcount"], ["csr2csc", "csc2csr"]]:
        for side in range(2):
            if pair[side] in given:
                parts[pair[1 - side]] = given[pair[side]]
    return rebuilt(src, parts, (src.sparse_size(1), src.sparse_size(0)))


def transpose(
    index: Tensor, value: Tensor | None, m: int, n: int, coalesced: bool = True
) -> tuple[Tensor, Tensor | None]:
    """`(index, value)` of the transpose of an `m` x `n` matrix, which is coalesced unless that is turned off."""
    return coalesce(index.flip(0), value, n, m) if coalesced else (index.flip(0), value)
