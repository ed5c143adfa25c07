"""The tile engine: register-blocked SpMM, in which one load of the operand serves up to four rows of a window.

The fewer the rows of a group, the more of each row's sum fits in registers. So each count of rows has loops of its own,
one for each part of the strip, and all of them have enough independent sums to keep the FMA units busy.
"""

from collections.abc import Sequence

from tilesparse.backends.cpu.products.gathering import Operand
from tilesparse.backends.cpu.products.pairs import add_pair
from tilesparse.backends.cpu.products.row_engine import FEW_SUMS, add_entries
from tilesparse.backends.cpu.products.sums import Sums
from tilesparse.formats.cpu_tiles import (
    FIRST_GROUP,
    FIRST_INDEX,
    FIRST_ITEM,
    FIRST_VALUE,
    ITEMS,
    LABEL,
    WINDOW_ROWS,
    CpuTiles,
)
from tilesparse.formats.csr import Array
from tilesparse.formats.schedule import FAR
from tilesparse.runtime.generator import Vector, broadcast, count_bits, fma, inline, joined, load, lowest_bit, store
from tilesparse.runtime.host import describe_host

# A long group is cut into chunks that read this much of the operand, which stays in L1 for every part of the strip.
_CHUNK_BYTES = 12 << 10

Accumulators = tuple[tuple[Vector, ...], ...]  # for each row, those of one part of the strip


def split_strip(count: int, rows: int, registers: int) -> list[range]:
    """Cut a strip of `count` vectors into the fewest even parts whose accumulators, for `rows` rows, fit in registers.

    The registers also hold either the rows' values and one loaded vector, or the loaded vectors and one value.
    """
    most = max((registers - rows - (rows > 1)) // rows, (registers - 1) // (rows + 1))
    parts = -(-count // most)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _add_column(
    sums: Accumulators, columns: Array, values: Array, x: Operand, k: int, part: range, ahead: int
) -> Accumulators:
    """Add column `k` of a group to each row of `sums`.

    Whichever are fewer, the vectors or the values, stay in registers while the others stream through.
    """
    if ahead:
        x.prefetch(columns[k + ahead], part)
    row, values = x.row(columns[k]), values[k * len(sums) :]
    cells = [(r, at) for r in range(len(sums)) for at in range(len(part))]
    factors: dict[int, Vector] = {}
    loaded: dict[int, Vector] = {}
    added = [list(each) for each in sums]
    for r, at in cells if len(part) < len(sums) else sorted(cells, key=lambda cell: cell[1]):
        if r not in factors:
            factors[r] = broadcast(values[r], x.strip.dtype, x.strip.lanes)
        if at not in loaded:
            loaded[at] = x.vector(row, part[at])
        added[r][at] = fma(factors[r], loaded[at], sums[r][at])
    return tuple(map(tuple, added))


def _added(sums: Accumulators, others: Accumulators) -> Accumulators:
    return tuple((joined(own) + joined(other)).parts for own, other in zip(sums, others, strict=True))


@inline
def _add_columns(homes: Sequence[Array], columns: Array, count: int, values: Array, x: Operand, ahead: int) -> None:
    """The micro-kernel: add `count` columns to the sums at `homes`. `values` has one for each column and home."""
    lanes, rows = x.strip.lanes, len(homes)
    for part in split_strip(x.strip.vectors, rows, describe_host().registers):
        sums = tuple(tuple(load(home, i * lanes, lanes) for i in part) for home in homes)
        if x.traffic.in_pairs:
            for k in range(0, count - 1, 2):
                sums = add_pair(sums, columns, values, x, k, part, ahead)
            if count & 1:
                sums = _add_column(sums, columns, values, x, count - 1, part, ahead)
        elif rows * len(part) <= FEW_SUMS:
            others = tuple(tuple(each.filled(0) for each in own) for own in sums)
            for k in range(0, count - 1, 2):
                sums = _add_column(sums, columns, values, x, k, part, ahead)
                others = _add_column(others, columns, values, x, k + 1, part, ahead)
            if count & 1:
                sums = _add_column(sums, columns, values, x, count - 1, part, ahead)
            sums = _added(sums, others)
        else:
            for k in range(count):
                sums = _add_column(sums, columns, values, x, k, part, ahead)
        for home, partials in zip(homes, sums, strict=True):
            for i, partial in zip(part, partials, strict=True):
                store(home, i * lanes, partial)


def _homes(tile: Array, mask: int, rows: int, span: int) -> list[Array]:
    """The sums of the `rows` rows in a mask."""
    homes = []
    for _ in range(rows):
        homes.append(tile[lowest_bit(mask) * span :])
        mask &= mask - 1
    return homes


@inline
def _share_sum(tile: Array, mask: int, columns: Array, count: int, x: Operand, ahead: int) -> None:
    """For a pattern: every row of a group gains the same sum, so compute it once and add it to each."""
    packed, shared = x.strip.packed, add_entries(x.strip.zeros(), columns, None, x, 0, count, ahead)
    for r in tuple(range(WINDOW_ROWS)):
        if mask >> r & 1:
            packed.store(tile, r * packed.span, packed.load(tile, r * packed.span) + shared)


@inline
def _add_group(
    tile: Array, mask: int, columns: Array, count: int, values: Array | None, x: Operand, ahead: int
) -> None:
    """Add `count` columns to the rows of `tile` that are in `mask`."""
    if values is None:
        _share_sum(tile, mask, columns, count, x, ahead)
        return
    for rows in tuple(range(1, WINDOW_ROWS + 1)):
        if count_bits(mask) == rows:
            _add_columns(_homes(tile, mask, rows, x.strip.span), columns, count, values, x, ahead)
            return


@inline
def run_windows(layout: CpuTiles, run: Array, values: Array | None, x: Operand, sums: Sums, tile: Array) -> None:
    """Sum one strip of a run's windows. `tile` is scratch space, with a packed strip for each row of a window."""
    k, v, group, packed = run[FIRST_INDEX], run[FIRST_VALUE], run[FIRST_GROUP], x.strip.packed
    indices, groups = layout.indices, layout.groups.reshape(-1, 2)
    distance = x.traffic.ahead
    last_prefetch = len(indices) - distance if run[LABEL] & FAR else -1
    chunk = _CHUNK_BYTES // (packed.span * x.numbers.itemsize)
    for window in layout.windows.reshape(-1, 1 + 2 * WINDOW_ROWS)[run[FIRST_ITEM] :][: run[ITEMS]]:
        for r in range(WINDOW_ROWS):
            sums.prefetch(window[1 + 2 * r], window[2 + 2 * r])
            packed.store(tile, r * packed.span, sums.load(window[1 + 2 * r]))
        for _ in range(window[0]):
            mask, end = groups[group, 0], k + groups[group, 1]
            group += 1
            while k < end:
                count = end - k if values is None else min(end - k, chunk)
                own = None if values is None else values[v:]
                if distance and end <= last_prefetch:
                    _add_group(tile, mask, indices[k:], count, own, x, distance)
                else:
                    _add_group(tile, mask, indices[k:], count, own, x, 0)
                k, v = k + count, v + count * count_bits(mask)
        for r in range(WINDOW_ROWS):
            sums.store(window[2 + 2 * r], packed.load(tile, r * packed.span), x)
