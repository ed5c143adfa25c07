"""The four loops over a piece of a row from which every message-passing kernel is made.

No loop works in place, because overlapping passes compute some lanes twice.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.messages.bands import Band
from tilesparse.backends.cpu.messages.rules import Rule
from tilesparse.backends.cpu.simd.exponential import exp
from tilesparse.formats.csr import Array, entry_at
from tilesparse.formats.row_schedule import RowTasks
from tilesparse.runtime.generator import Vector, broadcast, inline, joined, where

_BLOCK = 1024  # Softmax sums in blocks of this many terms, or rounding would lose a hub's terms in their total.


class Piece(NamedTuple):
    """A range of positions. A position's row in per-entry data is its entry id, or else its offset from `base`."""

    first: int
    end: int
    indices: Array
    entry_ids: Array | None
    base: int = 0

    def entry(self, position: int) -> int:
        return entry_at(self.entry_ids, position - self.base)

    def buffered(self) -> "Piece":
        """The same positions, for per-entry data in a scratch buffer that starts with the first of them."""
        return Piece(self.first, self.end, self.indices, None, self.first)


def piece_of(rows: RowTasks, number: int) -> Piece:
    return Piece(rows.indptr[number], rows.indptr[number + 1], rows.indices, rows.entry_ids)


@inline
def load_neighbour(band: Band, x: Array, indices: Array, position: int, start: int, ahead: int) -> Vector:
    """The band at `start` of the row `x[indices[position]]`. With `ahead` it prefetches for a later position."""
    if ahead and position < len(indices) - ahead:
        band.prefetch(x, indices[position + ahead] * band.width + start)
    return band.load(x, indices[position] * band.width + start)


def _load_weights(rule: Rule, band: Band, e: Array, entry: int, head: int, start: int) -> Vector:
    return band.per_head(e, entry * band.heads + head) if rule.per_head else band.load(e, entry * band.width + start)


@inline
def reduce_piece(
    rule: Rule,
    band: Band,
    piece: Piece,
    x: Array | None,
    e: Array | None,
    result: Array,
    target: int,
    *,
    argmax: Array | None = None,
    divisor: int = 1,
    ahead: int = 0,
    streaming: bool = False,
) -> None:
    """Reduce `op(x[j], e[k])` to row `target`. An empty piece gives zeros, and an `argmax` of -1."""
    is_empty = piece.first == piece.end
    for head in band.first_heads():
        for column in band.starts():
            start = head * band.depth + column
            best = band.filled(0 if is_empty else rule.neutral(band.dtype))
            if argmax is not None:
                earliest = broadcast(-1 if is_empty else piece.entry(piece.first), argmax.dtype, band.lanes)
                winners = joined([earliest] * len(band.offsets))
            for k in range(piece.first, piece.end):
                entry = piece.entry(k)
                left = None if x is None else load_neighbour(band, x, piece.indices, k, start, ahead)
                right = None if e is None else _load_weights(rule, band, e, entry, head, start)
                if argmax is None:
                    best = rule.fold(best, left, right)
                else:
                    message = rule.message(left, right)
                    wins = rule.beats(message, best)
                    best, winners = where(wins, message, best), where(wins, winners.filled(entry), winners)
            band.store(
                result, target * band.width + start, best / divisor if rule.reduce == "mean" else best, streaming
            )
            if argmax is not None:
                band.store(argmax, target * band.width + start, winners)


@inline
def combine_piece(
    rule: Rule,
    band: Band,
    piece: Piece,
    x: Array,
    owner: int,
    y: Array | None,
    result: Array,
    ahead: int,
    streaming: bool = False,
) -> None:
    """For each entry, `op(x[owner], y[j])`. The band must treat a row as one head."""
    for start in band.starts():
        own = band.load(x, owner * band.width + start)
        for k in range(piece.first, piece.end):
            other = None if y is None else load_neighbour(band, y, piece.indices, k, start, ahead)
            band.store(result, piece.entry(k) * band.width + start, rule.message(own, other), streaming)


@inline
def dot_piece(band: Band, piece: Piece, x: Array, owner: int, y: Array, dots: Array, ahead: int) -> None:
    """For each entry and head, the dot product of `x[owner]` and `y[j]`."""
    for head in band.first_heads():
        for counted in range(0, band.depth, band.covered):
            column = min(counted, band.depth - band.covered)
            own = band.load(x, owner * band.width + head * band.depth + column)
            for k in range(piece.first, piece.end):
                other = load_neighbour(band, y, piece.indices, k, head * band.depth + column, ahead)
                band.store_dots(dots, piece.entry(k) * band.heads + head, own, other, column, counted)


@inline
def softmax_piece(
    band: Band, piece: Piece, scores: Array, weights: Array, stats: Array | None, target: int, divided: bool
) -> None:
    """Softmax over a piece's entries. Row `target` of `stats` gets the maxima, and then the sums of exponentials.

    A maximum is finite even if every score is minus infinity, so that such a piece adds nothing to its hub. For a piece
    of a hub `divided` is false, and the weights are left unnormalised.
    """
    first, end, width = piece.first, piece.end, band.width
    for start in band.starts():
        peak, total = band.filled(float(np.finfo(band.dtype.name).min)), band.zeros()
        for k in range(first, end):
            score = band.load(scores, piece.entry(k) * width + start)
            peak = where(score > peak, score, peak)
        for block in range(first, end, _BLOCK):
            part = band.zeros()
            for k in range(block, min(block + _BLOCK, end)):
                at = piece.entry(k) * width + start
                term = exp(band.load(scores, at) - peak)
                band.store(weights, at, term)
                part += term
            total += part
        share = 1 / total
        for k in range(first, end if divided else first):
            at = piece.entry(k) * width + start
            band.store(weights, at, band.load(weights, at) * share)
        if stats is not None:
            band.store(stats, 2 * target * width + start, peak)
            band.store(stats, (2 * target + 1) * width + start, total)
