"""Parts of a structure, on a device. See `cpu/selection.py`."""

from typing import Any

from tilesparse.backends.portable.convert import stored
from tilesparse.backends.portable.vectors import Vectors
from tilesparse.formats.csr import Compressed, Csr


def row_lengths(v: Vectors, given: Compressed, rows: Any) -> Any:
    """The entries in each of the rows."""
    return v.take(given.csr.indptr, rows + 1) - v.take(given.csr.indptr, rows) if rows.shape[0] else rows


def numbers_of(v: Vectors, listed: Any, ids: Any) -> Any:
    """Where each id is among the `listed` ones, or else their count."""
    count = listed.shape[0]
    if not (count and ids.shape[0]):
        return v.zeros(ids.shape[0])
    order = v.order(listed)
    at = v.search(v.pick(listed, order), ids)
    candidates = v.pick(order, v.where(at < count, at, 0))
    return v.where(v.pick(listed, candidates) == ids, candidates, count)


def take_rows(v: Vectors, given: Compressed, rows: Any, cols: Any = None) -> Compressed:
    """Those rows in that order, with the entry ids that they had. Distinct `cols` keep and renumber some columns."""
    csr, indptr = given.csr, v.pointers(row_lengths(v, given, rows))
    groups, within = v.expand(indptr)
    positions = v.take(csr.indptr, v.pick(rows, groups)) + within if within.shape[0] else within
    columns = v.take(csr.indices, positions)
    if cols is not None and positions.shape[0]:
        columns = numbers_of(v, cols, columns)
        kept = v.places(columns < cols.shape[0])
        indptr, columns, positions = v.search(kept, indptr), v.pick(columns, kept), v.pick(positions, kept)
    return stored(
        v, indptr, columns, csr.cols if cols is None else cols.shape[0], v.take(given.entry_ids, positions), csr.nnz
    )


def first_repeat(v: Vectors, ids: Any, bound: int) -> int | None:
    """Where an id first comes again."""
    return v.first(v.earliest(ids) != v.arange(ids.shape[0])) if ids.shape[0] else None


def rows_at(v: Vectors, csr: Csr, positions: Any) -> Any:
    """The row of each position."""
    return v.search(csr.indptr, positions, right=True) - 1 if positions.shape[0] else positions


def to_block(v: Vectors, row: Any, col: Any, rows: Any, bound: int) -> tuple[Any, Any, Any]:
    """Coordinates renumbered by the distinct `rows`, and the new columns' ids. A stray row is numbered past them."""
    ids, numbers = v.join([rows, col]), col
    if col.shape[0]:
        earliest = v.earliest(ids)
        firsts = v.places(earliest == v.arange(ids.shape[0]))
        ids, numbers = v.pick(ids, firsts), v.search(firsts, v.part(earliest, rows.shape[0]))
    return v.framework.cast(numbers_of(v, rows, row), "int32"), v.framework.cast(numbers, "int32"), ids


def find_entries(v: Vectors, by_column: Compressed, rows: Any, cols: Any) -> Any:
    """The first entry of each pair, or -1, in rows that are sorted by column. All pairs are bisected side by side."""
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
