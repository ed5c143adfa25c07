"""A structure as the message-passing kernels read it: row by row, in the order that suits the caches."""

from typing import NamedTuple

from tilesparse.formats.csr import Array, Csr


class OrderedRows(NamedTuple):
    """Whole rows, in the order in which to visit them. Within one, entry ids rise."""

    csr: Csr
    entry_ids: Array | None  # the entry at each position, unless they count up from 0
    order: Array | None  # the matrix's number for each of these rows, unless they count up from 0


class RowTasks(NamedTuple):
    """Rows or pieces of them, in tasks of about equal work."""

    task_ptr: Array
    indptr: Array
    indices: Array
    entry_ids: Array  # empty if they count up from 0
    owners: Array  # each piece's row
    targets: Array  # where its result goes: that row, or for a piece of a hub a spill row after the last


class RowSchedule(NamedTuple):
    """`OrderedRows` for the CPU."""

    pieces: RowTasks
    whole: RowTasks  # the same without cutting the hubs
    hubs: Array  # (hubs, 3): row, first spill row, spill rows
    rows: int
    cols: int
    longest: int  # piece
    derived: dict[str, Array]  # what only some operators need, once one has

    @property
    def nnz(self) -> int:
        return len(self.pieces.indices)

    @property
    def targets(self) -> int:
        """The rows and the spill rows."""
        return self.rows + (int(self.hubs[-1, 1] + self.hubs[-1, 2]) if len(self.hubs) else 0)
