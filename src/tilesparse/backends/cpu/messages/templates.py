"""The four loops over a piece of a row from which every message-passing kernel is made.

`span` is the piece's first position and its end. Per-entry data lies in the caller's arrays, by `ids`, or with None for
`ids` in a scratch buffer, from its start. No loop works in place, because overlapping passes compute some lanes twice.
"""

from typing import Any

from tilesparse.backends.cpu.messages.bands import extent, load_neighbour, store_dots
from tilesparse.backends.cpu.messages.rules import begin, finish, fold, load_weights, message
from tilesparse.backends.cpu.simd.lanes import add, divide, exp, larger, lowest, multiply, subtract
from tilesparse.backends.cpu.simd.vectors import item, load, make_strip, prefetch, store, stream, zeros
from tilesparse.formats.csr import Array
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import inline

Span = tuple[int, int]
_PREFETCHED, _PIECES_AHEAD = 512, 3
_BLOCK = 1024  # A softmax sums this many terms apart, or those of a hub would be lost beside their total.


@inline
def slot(ids: Array | None, position: int, first: int) -> Any:
    """The row of per-entry data that belongs to a position."""
    if ids is None:
        return position - first
    return item(ids, position) if len(ids) else position


@inline
def prefetch_row(array: Array, row: int, width: int) -> None:
    """Ask for a row of a flat array, or the start of a long one. The processor follows from there."""
    for at in range(0, min(width, _PREFETCHED // array.itemsize), CACHE_LINE // array.itemsize):
        prefetch(make_strip(array, 1, 1, 0), array, row * width + at, False)


@inline
def upcoming(items: Array, position: int, ahead: int = _PIECES_AHEAD) -> Any:
    """The item so far after a position, or the last. A plan's order hides it from the processor's own prefetching."""
    return item(items, min(position + ahead, len(items) - 1))


@inline
def _write(band: Any, array: Array, start: int, vectors: Any, streaming: bool) -> None:
    """Store a band, past the caches if `streaming`."""
    if streaming:
        stream(band, array, start, vectors)
    else:
        store(band, array, start, vectors)


@inline
def reduce_piece(
    rule: Any,
    band: Any,
    span: Span,
    indices: Array,
    ids: Array | None,
    x: Array | None,
    e: Array | None,
    result: Array,
    argmax: Array | None,
    target: int,
    divisor: int,
    traffic: tuple[int, bool],
) -> None:
    """Reduce `op(x[j], e[k])` to row `target`. `traffic` is how far to prefetch, and whether to stream."""
    (first, end), (ahead, streaming), (heads, depth, together, covered) = span, traffic, extent(band)
    for next_head in range(0, heads, together):
        head = min(next_head, heads - together)
        for column in range(0, depth, covered):
            start = head * depth + min(column, depth - covered)
            state = begin(rule, band, argmax, slot(ids, first, first) if first < end else 0, first == end)
            for k in range(first, end):
                entry = slot(ids, k, first)
                left, right = (
                    load_neighbour(band, x, indices, k, start, ahead),
                    load_weights(rule, band, e, entry, head, start),
                )
                state = fold(rule, state, left, right, entry)
            reduced = finish(rule, state[0], divisor)
            _write(band, result, target * heads * depth + start, reduced, streaming)
            if argmax is not None:
                store(band, argmax, target * heads * depth + start, state[1])


@inline
def pair_piece(
    rule: Any,
    band: Any,
    span: Span,
    indices: Array,
    ids: Array | None,
    x: Array,
    owner: int,
    y: Array | None,
    result: Array,
    traffic: tuple[int, bool],
) -> None:
    """For each entry, `op(x[owner], y[j])`. Rows are one head."""
    (first, end), (ahead, streaming), (_, width, _, covered) = span, traffic, extent(band)
    for column in range(0, width, covered):
        start = min(column, width - covered)
        own = load(band, x, owner * width + start)
        for k in range(first, end):
            paired = message(rule, own, load_neighbour(band, y, indices, k, start, ahead))
            _write(band, result, slot(ids, k, first) * width + start, paired, streaming)


@inline
def dot_piece(
    band: Any, span: Span, indices: Array, ids: Array | None, x: Array, owner: int, y: Array, dots: Array, ahead: int
) -> None:
    """For each entry and head, the dot product of `x[owner]` and `y[j]`."""
    (first, end), (heads, depth, together, covered) = span, extent(band)
    for next_head in range(0, heads, together):
        head = min(next_head, heads - together)
        for counted in range(0, depth, covered):
            column = min(counted, depth - covered)
            own = load(band, x, (owner * heads + head) * depth + column)
            for k in range(first, end):
                other = load_neighbour(band, y, indices, k, head * depth + column, ahead)
                store_dots(band, dots, slot(ids, k, first) * heads + head, own, other, column, counted)


@inline
def soften_piece(
    band: Any,
    span: Span,
    ids: Array | None,
    scores: Array,
    weights: Array,
    stats: Array | None,
    target: int,
    divided: bool,
) -> None:
    """The softmax among the entries. Row `target` of `stats` gets the peaks, and then the totals of the exponentials.

    A peak is finite even if every score is minus infinity, so that such a piece of a hub counts for nothing. Such a
    piece is not `divided` by its own total.
    """
    (first, end), (_, width, _, covered) = span, extent(band)
    for column in range(0, width, covered):
        start = min(column, width - covered)
        peak, total = lowest(band), zeros(band)
        for k in range(first, end):
            peak = larger(peak, load(band, scores, slot(ids, k, first) * width + start))
        for block in range(first, end, _BLOCK):
            part = zeros(band)
            for k in range(block, min(block + _BLOCK, end)):
                at = slot(ids, k, first) * width + start
                term = exp(subtract(load(band, scores, at), peak))
                store(band, weights, at, term)
                part = add(part, term)
            total = add(total, part)
        share = divide(1.0, total)
        for k in range(first, end if divided else first):
            at = slot(ids, k, first) * width + start
            store(band, weights, at, multiply(load(band, weights, at), share))
        if stats is not None:
            store(band, stats, 2 * target * width + start, peak)
            store(band, stats, (2 * target + 1) * width + start, total)
