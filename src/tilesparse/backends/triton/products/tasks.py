"""Cut a matrix into SpMM tasks of bounded length, and decide where each sum goes. This runs once, on the host.

A task that computes its rows alone is *final*, and writes them to the result. Any other writes partial sums to spill
rows of its own. Later stages add those, in a fixed order, so no sum needs an atomic.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array, expand
from tilesparse.formats.hybrid import STRIP, Hybrid, Tiles

BUNDLE = 16  # row segments in a *bundle*, which is one task of the row engine
SEGMENT = 256  # the most entries in a segment: long enough that few rows spill, short enough to leave no long tail

# The tile engine aims for this many tasks, a few waves of an H100's programs. A task has at least enough columns to
# repay writing its partial sums, and at most as many as a full bundle gathers.
_TILE_TASKS, _FEWEST_COLUMNS, _MOST_COLUMNS = 2048, 512, 4096
# Segments are sorted by length in ranges of this many, so that a bundle's have similar lengths and are still nearby.
_STRETCH = 32 * BUNDLE


class TileTasks(NamedTuple):
    """The tile engine's tasks. The first `final` write to the result, and the rest to spill rows."""

    bounds: Array  # (tasks, 2): the first tile, and the end
    targets: Array  # (tasks, height)
    final: int


class Bundles(NamedTuple):
    """Segments, `BUNDLE` at a time. The first `final` bundles write to the result."""

    starts: Array
    lengths: Array
    targets: Array
    indices: Array  # padded by `SEGMENT`, so that any segment can keep reading until its bundle's longest ends
    final: int


class Tasks(NamedTuple):
    """The two engines' work, which may overlap, and then the stages of the merge."""

    tiles: TileTasks
    rows: Bundles
    merges: list[Bundles]
    spill_rows: int


class _Spill:
    """Hands out spill rows, and remembers which row of the result each belongs to."""

    def __init__(self) -> None:
        self.size, self._merged = 0, 0
        self._owners: list[Array] = []

    def claim(self, owners: Array) -> Array:
        """Allocate a spill row for each of `owners`. That of an owner -1 is never read."""
        self._owners.append(owners.ravel())
        self.size += owners.size
        return np.arange(self.size - owners.size, self.size).reshape(owners.shape)

    def drain(self) -> tuple[Array, Array, Array]:
        """The spill rows claimed since the last call, as CSR by owner: pointers, spill rows, and owners."""
        owners, first = np.concatenate(self._owners), self._merged
        self._owners, self._merged = [], self.size
        order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
        rows, starts = np.unique(owners[order], return_index=True)
        return np.append(starts, len(order)), first + order, rows


def _cut(indptr: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Cut range `i` of `indptr` into `counts[i]` even parts. Returns each part's range, start and end."""
    source, within = expand(counts)
    first, length, parts = indptr[source], np.diff(indptr)[source], counts[source]
    return source, first + length * within // parts, first + length * (within + 1) // parts


def _tile_parts(tiles: Tiles) -> tuple[Array, Array]:
    """Each task's bounds and rows."""
    tile_ptr = tiles.window_ptr // (tiles.depth // STRIP)
    columns = min(max(tiles.columns.size // _TILE_TASKS, _FEWEST_COLUMNS), _MOST_COLUMNS)
    window, first, end = _cut(tile_ptr, -(-np.diff(tile_ptr) // (columns // tiles.depth)))
    return np.column_stack([first, end]).astype(np.int32), tiles.rows[window]


def _bundle(indptr: Array, indices: Array, owners: Array, parts: Array, spill: _Spill) -> Bundles:
    """Cut CSR rows into bundles. `parts` counts each result row's partial sums, and is updated in place."""
    counts = np.maximum(-(-np.diff(indptr) // SEGMENT), parts[owners] == 0)  # An empty row has its zeros written.
    source, starts, ends = _cut(indptr, counts)
    targets, lengths = owners[source].astype(np.int32), (ends - starts).astype(np.int32)
    parts += np.bincount(targets, minlength=len(parts))
    is_final = parts[targets] == 1
    targets[~is_final] = spill.claim(targets[~is_final])
    groups = []
    for members in (np.flatnonzero(is_final), np.flatnonzero(~is_final)):
        ranks = np.arange(len(members)) // _STRETCH * (SEGMENT + 1) - lengths[members]
        ranked = members[np.argsort(ranks, kind="stable")]
        groups.append(np.append(ranked, ranked[-1:].repeat(-len(ranked) % BUNDLE)))  # Pad by repeating the last.
    order, indices = np.concatenate(groups), np.pad(indices.astype(np.int32, copy=False), (0, SEGMENT), "wrap")
    return Bundles(starts[order], lengths[order], targets[order], indices, len(groups[0]) // BUNDLE)


def cut_tasks(hybrid: Hybrid) -> Tasks:
    """The tasks of a matrix that has entries."""
    spill, (bounds, targets) = _Spill(), _tile_parts(hybrid.tiles)
    parts = np.bincount(targets[targets >= 0], minlength=hybrid.rows)
    rest = hybrid.rest.indices if hybrid.rest.nnz else np.zeros(1, np.int32)
    rows = _bundle(hybrid.rest.indptr, rest, hybrid.owners, parts, spill)
    is_final = ((targets >= 0) & (parts[targets] == 1)).all(axis=1)
    targets[~is_final] = spill.claim(targets[~is_final])
    order = np.argsort(~is_final, kind="stable")
    merges = []
    while len((pending := spill.drain())[2]):
        merges.append(_bundle(*pending, np.zeros(hybrid.rows, np.int64), spill))
    return Tasks(TileTasks(bounds[order], targets[order], int(is_final.sum())), rows, merges, spill.size)
