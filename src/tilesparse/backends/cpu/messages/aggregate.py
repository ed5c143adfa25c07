"""Each row reduces the messages of its entries."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.backends.cpu.messages import row_schedule as walks
from tilesparse.backends.cpu.messages.bands import band_code, choose_band, make_band
from tilesparse.backends.cpu.messages.rules import make_rule, rule_code
from tilesparse.backends.cpu.messages.templates import reduce_piece
from tilesparse.backends.cpu.simd.vectors import fence, item
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.row_schedule import Walk
from tilesparse.runtime import memory
from tilesparse.runtime.jit import hot, kernel
from tilesparse.runtime.launch import Team, launch
from tilesparse.runtime.parallel import parallel

_MERGES = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}


@hot
def _reduce_task(
    task: int, worker: int, rule: Any, band: Any, pieces: Any, arrays: Any, rows: int, traffic: Any
) -> None:
    (task_ptr, indptr, indices, ids, _, targets), (x, e, result, winners) = pieces, arrays
    for piece in range(task_ptr[task], task_ptr[task + 1]):
        span, target = (item(indptr, piece), item(indptr, piece + 1)), item(targets, piece)
        count = max(span[1] - span[0], 1) if target < rows else 1
        reduce_piece(rule, band, span, indices, ids, x, e, result, winners, target, count, traffic)
    fence()


_reduce_tasks = parallel(_reduce_task)


@functools.cache
def _specialised(rule: str, band: str) -> Callable[..., None]:
    @kernel
    def reduce(team: Team, pieces: Any, arrays: Any, heads: int, depth: int, rows: int, traffic: Any) -> None:
        constants = make_rule(rule), make_band(arrays[2], band, heads, depth)
        _reduce_tasks(team, len(pieces[0]) - 1, (constants[0], constants[1], pieces, arrays, rows, traffic))

    return reduce


def aggregate(walk: Walk, x: Array | None, e: Array | None, op: str, reduce: str, track: bool) -> Any:
    """For `x` of (cols, heads, depth) and `e` of (nnz, heads). With `track`, also the entry that won each number."""
    given: Any = e if x is None else x
    shape = (given.shape[1], 1) if x is None else x.shape[1:]
    per_head = e is not None and shape[1] > 1
    heads, depth = shape if per_head else (1, shape[0] * shape[1])
    band = choose_band(heads, depth, given.itemsize)
    result = memory.empty((walk.targets, *shape), given.dtype)
    winners = memory.empty(result.shape, np.dtype(id_type(walk.nnz))) if track else None
    neighbours, ahead = walks.gathered(walk, x, band)
    launch(
        _specialised(rule_code(op, reduce, per_head=per_head), band_code(band)),
        walks.threads_for(walk, heads * depth),
        tuple(walk.pieces),
        (neighbours, walks.flat(e), result.reshape(-1), None if winners is None else winners.reshape(-1)),
        heads,
        depth,
        walk.rows,
        (ahead, walks.streams(result, band)),
    )
    reduced = walks.merged(walk, result, _MERGES[reduce])
    if reduce == "mean" and len(walk.hubs):
        reduced[walk.hubs[:, 0]] /= walks.counts(walk, np.float64)[walk.hubs[:, 0], None, None]
    if winners is None:
        return reduced
    pieces = result[walk.rows :]
    winners[walk.rows :][(pieces != walks.for_pieces(walk, reduced)) & ~np.isnan(pieces)] = walk.nnz
    return reduced, walks.merged(walk, winners, np.minimum)


def counts(walk: Walk, like: Array) -> Array:
    """The entries in each row, in the type of `like`."""
    return walks.counts(walk, like.dtype)


def divisors(walk: Walk, like: Array) -> Array:
    """What divides each row's sum for its mean. It is not to be written to."""
    if like.dtype.char not in walk.derived:
        walk.derived[like.dtype.char] = np.maximum(counts(walk, like), 1)
    return walk.derived[like.dtype.char]
