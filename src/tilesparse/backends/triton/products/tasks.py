"""Cut a matrix into SpMM tasks of bounded length, and decide where each sum goes. This runs once, on the device.

A task that computes its rows alone is *final*, and writes them to the result. Any other writes partial sums to spill
rows of its own. Later stages add those, in a fixed order, so no sum needs an atomic.
"""

from typing import NamedTuple

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Csr
from tilesparse.formats.hybrid import STRIP, Tiles
from tilesparse.formats.tensor import Tensor

BUNDLE = 16  # row segments in a *bundle*, which is one task of the row engine
SEGMENT = 256  # the most entries in a segment: long enough that few rows spill, short enough to leave no long tail

# The tile engine aims for this many tasks, a few waves of an H100's programs. A task has at least enough columns to
# repay writing its partial sums, and at most as many as a full bundle gathers.
_TILE_TASKS, _FEWEST_COLUMNS, _MOST_COLUMNS = 2048, 512, 4096
# Segments are sorted by length in ranges of this many, so that a bundle's have similar lengths and are still nearby.
_STRETCH = 32 * BUNDLE
_LONG = 4  # A bundle of this many times the mean length starts before the others, so that none is left to end alone.


class TileTasks(NamedTuple):
    """The tile engine's tasks. The first `final` write to the result, and the rest to spill rows."""

    bounds: Tensor  # (tasks, 2): the first tile, and the end
    targets: Tensor  # (tasks, height)
    final: int


class Bundles(NamedTuple):
    """Segments, `BUNDLE` at a time. The first `spilling` bundles write to spill rows, and the rest to the result."""

    starts: Tensor
    lengths: Tensor
    targets: Tensor
    indices: Tensor
    spilling: int


class Tasks(NamedTuple):
    """The two engines' work, which may overlap, and then the stages of the merge."""

    tiles: TileTasks | None
    rows: Bundles
    merges: list[Bundles]
    spill_rows: int


class _Spill:
    """Hands out spill rows, and remembers which row of the result each belongs to."""

    def __init__(self, v: VectorOps) -> None:
        self.size, self._merged, self._v = 0, 0, v
        self._owners: list[Tensor] = []

    def claim(self, owners: Tensor) -> Tensor:
        """Allocate a spill row for each of `owners`. That of an owner -1 is never read."""
        self._owners.append(owners)
        first, self.size = self.size, self.size + owners.shape[0]
        return self._v.arange(owners.shape[0]) + first

    def drain(self) -> tuple[Tensor, Tensor, Tensor] | None:
        """Any spill rows claimed since the last call, as CSR by owner: pointers, spill rows, and owners."""
        v, first, count = self._v, self._merged, self.size - self._merged
        if not count:
            return None
        owners = v.concatenate(self._owners)
        self._owners, self._merged = [], self.size
        order = v.argsort(owners + 1)
        ordered = v.gather(owners, order)
        starts = v.nonzero(v.lengths(v.concatenate([v.zeros(1) - 1, ordered])) > 0)
        return v.concatenate([starts, v.zeros(1) + count]), _int32(v, order + first), v.gather(ordered, starts)


def _int32(v: VectorOps, ids: Tensor) -> Tensor:
    return v.framework.cast(ids, "int32")


def _at_most(v: VectorOps, numbers: Tensor, most: Tensor | int) -> Tensor:
    return v.where(numbers < most, numbers, most)


def _cut(v: VectorOps, indptr: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Cut range `i` of `indptr` into `counts[i]` even parts. Returns each part's range, start and end."""
    source, within = v.expand(v.pointers(counts))
    first, length, parts = (v.gather(each, source) for each in (indptr, v.lengths(indptr), counts))
    return source, first + length * within // parts, first + length * (within + 1) // parts


def _tile_parts(v: VectorOps, tiles: Tiles) -> tuple[Tensor, Tensor]:
    """Each task's bounds and rows."""
    tile_ptr = v.upload(tiles.window_ptr // (tiles.depth // STRIP))
    most = min(max(tiles.columns.size // _TILE_TASKS, _FEWEST_COLUMNS), _MOST_COLUMNS) // tiles.depth
    window, first, end = _cut(v, tile_ptr, (v.lengths(tile_ptr) + most - 1) // most)
    return v.ops.concatenate([first[:, None], end[:, None]], 1), v.take(v.upload(tiles.rows), window)


def _in_bundles(v: VectorOps, lengths: Tensor) -> Tensor:
    """An order of segments that fills whole bundles, by repeating one. A bundle's first segment is its longest."""
    count, bundles = lengths.shape[0], -(-lengths.shape[0] // BUNDLE)
    if not count:
        return lengths
    ranked = v.argsort(v.arange(count) // _STRETCH * (SEGMENT + 1) + SEGMENT - lengths)
    members = v.gather(ranked, _at_most(v, v.arange(bundles * BUNDLE), count - 1)).reshape(bundles, BUNDLE)
    longest = v.gather(lengths, members[:, 0])
    is_long = longest * bundles > _LONG * longest.sum()
    return v.gather(members, v.argsort(v.where(is_long, SEGMENT - longest, SEGMENT))).reshape(-1)


def _bundle(
    v: VectorOps, indptr: Tensor, indices: Tensor, owners: Tensor, parts: Tensor, spill: _Spill
) -> tuple[Bundles, Tensor]:
    """Cut CSR rows into bundles. `parts` counts each result row's partial sums, and is returned with these added."""
    lengths, is_unwritten = v.lengths(indptr), v.gather(parts, owners) == 0  # An empty row has its zeros written.
    source, starts, ends = _cut(
        v, indptr, v.where(lengths > 0, (lengths + SEGMENT - 1) // SEGMENT, v.int64(is_unwritten))
    )
    rows, lengths = v.take(owners, source), ends - starts
    parts = v.add_at(parts, rows, v.zeros(rows.shape[0]) + 1) if rows.shape[0] else parts
    is_shared = v.gather(parts, rows) > 1
    shared, alone = v.nonzero(is_shared), v.nonzero(~is_shared)
    first, second = _in_bundles(v, v.gather(lengths, shared)), _in_bundles(v, v.gather(lengths, alone))
    order = v.concatenate([v.gather(shared, first), v.gather(alone, second)])
    spill_rows = spill.claim(v.gather(rows, shared))
    targets = v.concatenate([v.gather(spill_rows, first), v.gather(rows, v.gather(alone, second))])
    fields = v.gather(starts, order), _int32(v, v.gather(lengths, order)), _int32(v, targets), indices
    return Bundles(*fields, first.shape[0] // BUNDLE), parts


def cut_tasks(v: VectorOps, rows: int, rest: Csr, owners: Tensor, tiles: Tiles | None) -> Tasks:
    """The tasks of a matrix that has entries. `tiles` is on the host, and the row engine's share on the device."""
    spill, parts, tile_tasks = _Spill(v), v.zeros(rows + 1), None  # The last count is for the rows past a window's end.
    if tiles is not None:
        bounds, targets = _tile_parts(v, tiles)
        counted = v.where(targets < 0, rows, targets).reshape(-1)
        parts = v.add_at(parts, counted, v.zeros(counted.shape[0]) + 1)
    bundles, parts = _bundle(v, rest.indptr, rest.indices, owners, parts, spill)
    if tiles is not None:
        is_shared = v.ops.row_sums(v.int64((targets < 0) | (v.gather(parts, counted).reshape(targets.shape) > 1))) > 0
        alone, shared = v.nonzero(~is_shared), v.nonzero(is_shared)
        own = v.concatenate([v.gather(targets, alone).reshape(-1), spill.claim(v.gather(targets, shared).reshape(-1))])
        bounds = v.gather(bounds, v.concatenate([alone, shared]))
        tile_tasks = TileTasks(_int32(v, bounds), _int32(v, own).reshape(targets.shape), alone.shape[0])
    merges = []
    while (pending := spill.drain()) is not None:
        merges.append(_bundle(v, *pending, v.zeros(rows), spill)[0])
    return Tasks(tile_tasks, bundles, merges, spill.size)


def interleave(v: VectorOps, bundles: Bundles) -> tuple[Bundles, Tensor]:
    """Lay the entries out step by step, so that one transfer brings a step's indices, and one its values.

    `starts` then has one item for each bundle. A segment that has ended repeats an entry. The second result is where
    each entry was. One step is added at the end, so that no array is empty.
    """
    starts, lengths = (v.int64(each).reshape(-1, BUNDLE) for each in bundles[:2])
    steps, positions = v.pointers(lengths[:, 0]), v.zeros(BUNDLE)
    bundle, step = v.expand(steps)
    if step.shape[0]:
        own = v.gather(lengths, bundle)
        stored = v.where(own > 0, v.gather(starts, bundle) + _at_most(v, own - 1, step[:, None]), 0)
        positions = v.concatenate([stored.reshape(-1), positions])
    return bundles._replace(starts=steps * BUNDLE, indices=v.gather(bundles.indices, positions)), positions
