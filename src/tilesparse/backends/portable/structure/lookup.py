"""Id lookups by sorting and binary search: the portable counterpart of `cpu/structure/lookup.py`."""

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor


def numbers_of(v: VectorOps, listed: Tensor, ids: Tensor) -> Tensor:
    """Each id's index in `listed`, or `len(listed)` if it is absent."""
    count = listed.shape[0]
    if not (count and ids.shape[0]):
        return v.zeros(ids.shape[0])
    order = v.argsort(listed)
    at = v.searchsorted(v.gather(listed, order), ids)
    candidates = v.gather(order, v.where(at < count, at, 0))
    return v.where(v.gather(listed, candidates) == ids, candidates, count)


def first_fault(v: VectorOps, ids: Tensor, bound: int, distinct: bool) -> int | None:
    if not ids.shape[0]:
        return None
    at = v.first_nonzero(v.where(ids < 0, bound, ids) >= bound)
    return v.first_nonzero(v.first_occurrence(ids) != v.arange(ids.shape[0])) if at is None and distinct else at


def locate(v: VectorOps, csr: Csr, positions: Tensor, likely: Tensor) -> tuple[Tensor, Tensor]:
    return v.searchsorted(v.slice(csr.indptr, 1), positions, right=True), v.take(csr.indices, positions)


def to_block(v: VectorOps, row: Tensor, col: Tensor, rows: Tensor, bound: int) -> tuple[Tensor, Tensor, Tensor, int]:
    new_row, stray = numbers_of(v, rows, row), None
    ids, numbers = v.concatenate([rows, col]), col
    if col.shape[0]:
        stray, earliest = v.first_nonzero(new_row >= rows.shape[0]), v.first_occurrence(ids)
        firsts = v.nonzero(earliest == v.arange(ids.shape[0]))
        ids, numbers = v.gather(ids, firsts), v.searchsorted(firsts, v.slice(earliest, rows.shape[0]))
    return v.framework.cast(new_row, "int32"), v.framework.cast(numbers, "int32"), ids, -1 if stray is None else stray


def find_entries(v: VectorOps, by_column: Compressed, rows: Tensor, cols: Tensor) -> Tensor:
    """The first entry at each (row, column), or -1, in rows sorted by column. All binary searches run in lockstep."""
    csr = by_column.csr
    if not (csr.nnz and rows.shape[0]):
        return v.zeros(rows.shape[0]) - 1 if rows.shape[0] else rows
    first, end = v.take(csr.indptr, rows), v.take(csr.indptr, rows + 1)
    for power in reversed(range(csr.nnz.bit_length())):
        probe = first + (2**power - 1)
        inside = probe < end
        first = v.where(inside, v.where(v.take(csr.indices, v.where(inside, probe, 0)) < cols, probe + 1, first), first)
    safe = v.where(first < end, first, 0)
    return v.where(first < end, v.where(v.take(csr.indices, safe) == cols, v.take(by_column.entry_ids, safe), -1), -1)
