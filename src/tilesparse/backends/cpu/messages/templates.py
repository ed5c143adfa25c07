"""The four loops over a piece of a row from which every message-passing kernel is made.

`span` is the piece's range of positions. Per-entry data is indexed by `ids`; if `ids` is None, it is a scratch buffer
that starts at the piece's first entry. No loop works in place, because overlapping passes compute some lanes twice.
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
_BLOCK = 1024  # Softmax sums in blocks of this many terms, or rounding would lose a hub's terms in their total.


@inline
def slot(ids: Array | None, position: int, first: int) -> Any:
    """A position's row in per-entry data: its entry id, or if `ids` is None its offset from `first`."""
    if ids is None:
        return position - first
    return item(ids, position) if len(ids) else position


@inline
def prefetch_row(array: Array, row: int, width: int) -> None:
    """Prefetch a row of a flat array, or only the start of a long one, after which hardware prefetch takes over."""
    for at in range(0, min(width, _PREFETCHED // array.itemsize), CACHE_LINE // array.itemsize):
        prefetch(make_strip(array, 1, 1, 0), array, row * width + at, False)


@inline
def upcoming(items: Array, position: int, ahead: int = _PIECES_AHEAD) -> Any:
    """`items[position + ahead]`, clamped, for software prefetch: hardware prefetch cannot predict a plan's order."""
    return item(items, min(position + ahead, len(items) - 1))


@inline
def _write(band: Any, array: Array, start: int, vectors: Any, streaming: bool) -> None:
    """Store a band, with non-temporal stores if `streaming`."""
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
    """Reduce `op(x[j], e[k])` to row `target`. `traffic` is (prefetch distance, whether stores are non-temporal)."""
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
def combine_piece(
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
    """For each entry, `op(x[owner], y[j])`. The band must treat a row as one head."""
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
def softmax_piece(
    band: Any,
    span: Span,
    ids: Array | None,
    scores: Array,
    weights: Array,
    stats: Array | None,
    target: int,
    divided: bool,
) -> None:
    """Softmax over a piece's entries. Row `target` of `stats` gets the maxima, and then the sums of exponentials.

    A maximum is finite even if every score is minus infinity, so that such a piece adds nothing to its hub. For a piece
    of a hub `divided` is false, and the weights are left unnormalised.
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
