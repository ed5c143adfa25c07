"""The last step of the CPU's layout: close the gaps between runs, and narrow the indices to 16 bits where all fit."""

import numpy as np

from tilesparse.formats.cpu_tiles import BASE, FIRST_GROUP, FIRST_INDEX
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import Team, copy_items, in_vectors, kernel, load, parallel, store
from tilesparse.runtime.launch import launch

_INDICES_PER_THREAD = 1 << 16


@kernel
def _move(team: Team, runs: Array, starts: Array, old: tuple[Array, Array], new: tuple[Array, Array]) -> None:
    """`old` and `new` are indices and groups, and `starts` has each run's new start in both."""
    for number, _ in parallel(team, len(runs)):
        run, start, end = runs[number], starts[number], starts[number + 1]
        source, target = old[0][run[FIRST_INDEX] :], new[0][start[0] : end[0]]
        for lanes, places in in_vectors(len(target), 8):
            for k in places:
                store(target, k, (load(source, k, lanes) - run[BASE]).astype(target.dtype))
        copy_items(old[1][run[FIRST_GROUP] :].reshape(-1), new[1][start[1] : end[1]].reshape(-1))
        run[FIRST_INDEX], run[FIRST_GROUP] = start[0], start[1]


def squeeze(runs: Array, used: Array, groups: Array, indices: Array) -> tuple[Array, Array]:
    """The groups and the indices, of which each run has `used` so many. `runs` is brought up to date."""
    starts, filled = np.zeros((len(runs) + 1, 2), np.int64), np.flatnonzero(used[:, 0])
    np.cumsum(used, axis=0, out=starts[1:])
    first = runs[filled, FIRST_INDEX]
    bounds = np.column_stack([first, first + used[filled, 0]]).reshape(-1)
    lowest, highest = (each.reduceat(indices, bounds[bounds < len(indices)])[::2] for each in (np.minimum, np.maximum))
    is_narrow = bool((highest - lowest <= 0xFFFF).all())
    if not is_narrow and not len(groups):
        return groups, indices
    runs[filled, BASE] = lowest * is_narrow
    new = np.empty(starts[-1, 0], np.uint16 if is_narrow else np.int32), np.empty((starts[-1, 1], 2), np.uint16)
    launch(_move, 1 + len(indices) // _INDICES_PER_THREAD, runs, starts, (indices, groups), new)
    return new[1], new[0]
