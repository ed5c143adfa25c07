"""Hash SpGEMM kernels: a *team* of threads computes an output row, in its own hash table of a power-of-two size.

The team splits into groups of `across` threads. A group takes an entry of the left operand, and its threads share the
matching row of the right one. Every thread of a block reaches every barrier, even if it has no row.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime.generator import gpu, inline
from tilesparse.runtime.generator.source import Source

_FREE = 2**31 - 1  # a key that is no column, and sorts after all that are
_GOLDEN = 0x9E3779B9


class Job(NamedTuple):
    """The rows of one launch, and the base-2 logarithms of their tables' size, a team's and a group's."""

    rows: Array
    size_bits: int
    team_bits: int
    across_bits: int


class _Seat(NamedTuple):
    """A thread's place."""

    size: int  # of a table
    teams: int  # in a block
    own: int  # its team's number among those
    team: int  # the threads in one
    member: int  # its number among those
    groups: int
    group: int
    across: int
    lane: int


def _seat_in(job: Job) -> _Seat:
    team_bits, across_bits = job.team_bits & 15, job.across_bits & 7  # The masks tell LLVM that no step is negative.
    team, across = 1 << team_bits, 1 << across_bits
    teams, own, member = gpu.thread_count() >> team_bits, gpu.thread_index() >> team_bits, gpu.thread_index() & team - 1
    groups, group, lane = 1 << (team_bits - across_bits & 15), member >> across_bits, member & across - 1
    return _Seat(1 << job.size_bits, teams, own, team, member, groups, group, across, lane)


def _table(tables: Array | None, offset: int, seat: _Seat, dtype: np.dtype[np.generic]) -> Array:
    """The team's table: one of those `offset` bytes into shared memory, or else the block's among `tables`."""
    if tables is None:
        return gpu.shared_array(offset + seat.own * seat.size * dtype.itemsize, seat.size, dtype)
    return tables[gpu.block_index() * seat.size :]


def _first_slot(job: Job, column: int) -> int:
    return (column * _GOLDEN & 0xFFFFFFFF) >> 32 - job.size_bits


@inline
def _claim(keys: Array, job: Job, seat: _Seat, column: int) -> tuple[int, bool]:
    """Find or insert a column by linear probing: its slot, and whether it is new."""
    slot = _first_slot(job, column)
    while True:
        held = keys[slot]
        if held == _FREE:
            held = gpu.compare_and_swap(keys, slot, _FREE, column)
        if (held == column) | (held == _FREE):
            return slot, held == _FREE
        slot = slot + 1 & seat.size - 1


@inline
def _slot_of(keys: Array, job: Job, seat: _Seat, column: int) -> int:
    slot = _first_slot(job, column)
    while (keys[slot] != column) & (keys[slot] != _FREE):
        slot = slot + 1 & seat.size - 1
    return slot


@inline
def _clear(keys: Array, seat: _Seat) -> None:
    for slot in range(seat.member, seat.size, seat.team):
        keys[slot] = _FREE


@inline
def _insert_products(
    keys: Array, count: Array, job: Job, seat: _Seat, left: Csr, right: Csr, row: int, found: Array | None
) -> None:
    """Count a row's columns, and list them in no order. A thread stops when it finds the table over half full."""
    for k in range(left.indptr[row] + seat.group, left.indptr[row + 1], seat.groups):
        inner = left.indices[k]
        for at in range(right.indptr[inner] + seat.lane, right.indptr[inner + 1], seat.across):
            column = right.indices[at]
            if _claim(keys, job, seat, column)[1]:
                place = gpu.atomic_add(count, 0, 1)
                if 2 * place >= seat.size:
                    return
                if found is not None:
                    found[place] = column


@inline
def _sort(columns: Array, scratch: Array, length: int, seat: _Seat) -> None:
    """Sort at most `length` columns, by a bitonic network of that length."""
    for at in range(seat.member, length, seat.team):
        scratch[at] = columns[at] if at < len(columns) else _FREE
    run = 2
    while run <= length:
        step = run >> 1
        while step:
            gpu.barrier()
            for pair in range(seat.member, length >> 1, seat.team):
                low = 2 * pair - (pair & step - 1)
                first, second = scratch[low], scratch[low + step]
                if (first > second) == (low & run == 0):
                    scratch[low], scratch[low + step] = second, first
            step >>= 1
        run *= 2
    gpu.barrier()
    for at in range(seat.member, len(columns), seat.team):
        columns[at] = scratch[at]


@Source
def find_columns(job: Job, left: Csr, right: Csr, indptr: Array, indices: Array | None, tables: Array | None) -> None:
    """Write each row's sorted columns, or without `indices` its count in `indptr[row + 1]`: -1 if that does not fit.

    Shared memory has a counter for each team, and then any tables.
    """
    seat = _seat_in(job)
    count = gpu.shared_array(4 * seat.own, 1, np.int32)
    keys = _table(tables, 4 * seat.teams, seat, np.dtype(np.int32))
    for lead in range(gpu.block_index() * seat.teams, len(job.rows), gpu.block_count() * seat.teams):
        is_busy, row = lead + seat.own < len(job.rows), job.rows[min(lead + seat.own, len(job.rows) - 1)]
        found = None if indices is None else indices[indptr[row] : indptr[row + is_busy]]
        _clear(keys, seat)
        if seat.member == 0:
            count[0] = 0
        gpu.barrier()
        if is_busy:
            _insert_products(keys, count, job, seat, left, right, row, found)
        gpu.barrier()
        if found is not None:
            _sort(found, keys, seat.size >> 1, seat)
            gpu.barrier()
        elif is_busy and seat.member == 0:
            indptr[row + 1] = count[0] if 2 * count[0] <= seat.size else -1


@inline
def _numeric_pass(
    job: Job,
    factors: tuple[Csr, Csr, Csr],
    values: tuple[Array, Array, Array],
    tables: tuple[Array | None, ...],
    is_gradient: bool,
) -> None:
    """Shared memory has any tables of sums, and then those of their keys."""
    (left, right, result), (a, b, c), seat = factors, values, _seat_in(job)
    sums = _table(tables[1], 0, seat, b.dtype)
    keys = _table(tables[0], seat.teams * seat.size * b.itemsize, seat, np.dtype(np.int32))
    for lead in range(gpu.block_index() * seat.teams, len(job.rows), gpu.block_count() * seat.teams):
        is_busy, row = lead + seat.own < len(job.rows), job.rows[min(lead + seat.own, len(job.rows) - 1)]
        entries = range(result.indptr[row] + seat.member, result.indptr[row + is_busy], seat.team)
        _clear(keys, seat)
        gpu.barrier()
        for at in entries:
            sums[_claim(keys, job, seat, result.indices[at])[0]] = c[at] if is_gradient else 0
        gpu.barrier()
        for k in range(left.indptr[row] + seat.group, left.indptr[row + is_busy], seat.groups):
            inner, total = left.indices[k], b.dtype.type(0)
            factor = total if is_gradient else a[k]
            for at in range(right.indptr[inner] + seat.lane, right.indptr[inner + 1], seat.across):
                term, slot = b[at], _slot_of(keys, job, seat, right.indices[at])
                if is_gradient:
                    total += sums[slot] * term
                else:
                    gpu.atomic_add(sums, slot, factor * term)
            if is_gradient:
                gpu.atomic_add(a, k, total)
        gpu.barrier()
        if not is_gradient:
            for at in entries:
                c[at] = sums[_slot_of(keys, job, seat, result.indices[at])]
            gpu.barrier()


@Source
def multiply(
    job: Job, factors: tuple[Csr, Csr, Csr], values: tuple[Array, Array, Array], *tables: Array | None
) -> None:
    """Write the third of `values`, the product's, from the two operands'. `factors` has the product last too."""
    _numeric_pass(job, factors, values, tables, False)


@Source
def add_left_gradient(
    job: Job, factors: tuple[Csr, Csr, Csr], values: tuple[Array, Array, Array], *tables: Array | None
) -> None:
    """Add to the first of `values`, from the right operand's and the product's gradient."""
    _numeric_pass(job, factors, values, tables, True)
