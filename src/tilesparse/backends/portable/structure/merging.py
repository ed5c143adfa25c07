"""Two canonical CSR structures, cell by cell: the portable counterpart of `cpu/structure/merging.py`."""

from tilesparse.backends.portable.structure.convert import cell_numbers
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor


def merge_rows(v: VectorOps, left: Compressed, right: Compressed, both: bool) -> tuple[Csr, Tensor, Tensor]:
    own, cols = [cell_numbers(v, each.csr) for each in (left, right)], left.csr.cols
    cells = v.concatenate(own)
    if cells.shape[0] > 1:
        cells = v.ops.sort(cells)
        steps = v.concatenate([v.zeros(1) + 1, v.lengths(cells)])
        cells = v.gather(cells, v.nonzero(steps == 0 if both else steps > 0))
    elif both:
        cells = v.zeros(0)
    indptr = v.searchsorted(cells, v.arange(left.csr.rows + 1) * cols)
    columns = cells - v.expand(indptr)[0] * cols if cells.shape[0] else cells
    lefts, rights = (_ids_in(v, side, keys, cells) for side, keys in zip((left, right), own, strict=True))
    return Compressed.of(indptr, v.framework.cast(columns, "int32"), cols).csr, lefts, rights


def _ids_in(v: VectorOps, side: Compressed, own: Tensor, cells: Tensor) -> Tensor:
    """The id of a side's entry in each cell plus 1, or 0."""
    if not (own.shape[0] and cells.shape[0]):
        return v.zeros(cells.shape[0])
    before, through = v.searchsorted(own, cells), v.searchsorted(own, cells, right=True)
    is_found = through - before
    return (v.take(side.entry_ids, before * is_found) + 1) * is_found
