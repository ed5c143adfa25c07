"""Register blocking for dense rows that are divided into heads.

A row has `heads` heads of `depth` numbers. A *band* is the part of it held in registers at once: the same strip of
several neighbouring heads, so that short heads fill the registers too. `load`, `store`, `zeros` and `prefetch` take a
band wherever they take a strip. A row without heads is one head.
"""

import functools
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from tilesparse.backends.cpu.simd.vectors import (
    StripType,
    emit_broadcast,
    emit_fma,
    emit_item,
    emit_load,
    emit_prefetch,
    vectors_of,
)
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_MOST_VECTORS = 8  # Half of AVX2's registers, since most loops hold a second band beside their accumulators.


class Band(NamedTuple):
    """A band's shape: `heads` heads, each in `vectors` vectors of `lanes` numbers. If `ragged`, vectors overlap."""

    lanes: int
    vectors: int
    heads: int
    ragged: bool


@functools.lru_cache(maxsize=256)
def choose_band(heads: int, depth: int, itemsize: int) -> Band:
    """The band that covers a row in the fewest passes, and then with the least overlap."""
    lanes = min(describe_host().vector_bytes // itemsize, 1 << (depth.bit_length() - 1))
    vectors = _even_share(-(-depth // lanes), _MOST_VECTORS)
    together = _even_share(heads, _MOST_VECTORS // vectors) if lanes * vectors >= depth else 1
    return Band(lanes, vectors, together, depth % (lanes * vectors) > 0)


def _even_share(total: int, most: int) -> int:
    return -(-total // -(-total // most))


class BandType(StripType):
    """The Numba type of a band. Its shape is a compile-time constant; the row's heads and depth are its value."""

    def __init__(self, element: Any, shape: Band) -> None:
        self.element, self.lanes, self.count, self.shape = element, shape.lanes, shape.vectors * shape.heads, shape
        self.strip, self.span = StripType(element, shape.lanes, shape.vectors), shape.lanes * shape.vectors
        types.Type.__init__(self, f"Band({element}, {', '.join(map(str, shape))})")

    def emit_shift(self, builder: Any, value: Any) -> Any:
        """Emit the number of lanes by which each head's last vector is shifted back over its neighbour."""
        excess = builder.sub(_I64(self.span), builder.extract_value(value, 1))
        return (
            builder.select(builder.icmp_signed(">", excess, _I64(0)), excess, _I64(0)) if self.shape.ragged else _I64(0)
        )

    def parts(self, builder: Any, value: Any, start: Any) -> list[tuple[StripType, Any, Any]]:
        shift = self.emit_shift(builder, value)
        depth = builder.sub(_I64(self.span), shift)  # Several heads share a band only if it spans each.
        return [(self.strip, shift, builder.add(start, builder.mul(depth, _I64(h)))) for h in range(self.shape.heads)]

    def emit_columns(self, builder: Any, value: Any) -> list[Any]:
        """Emit each lane's column within one head of the band, as int32 vectors."""
        lanes, shift = self.lanes, builder.trunc(self.emit_shift(builder, value), _I32)
        places = [ir.VectorType(_I32, lanes)(list(range(first, first + lanes))) for first in range(0, self.span, lanes)]
        return [*places[:-1], builder.sub(places[-1], emit_broadcast(builder, shift, lanes))]


class _BandModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, band: BandType) -> None:
        super().__init__(manager, band, ir.ArrayType(_I64, 2))


register_model(BandType)(_BandModel)


def band_code(band: Band) -> str:
    """Encode a band as a string, which a kernel can close over as a compile-time constant."""
    return "x".join(str(int(field)) for field in band)


@intrinsic
def make_band(typing: Any, like: Any, code: Any, heads: Any, depth: Any) -> Any:
    """A band of the array `like`'s element type, from a constant `band_code`. An empty code gives None."""
    if not code.literal_value:
        return types.none(like, code, heads, depth), lambda context, *_: context.get_dummy_value()
    lanes, vectors, together, ragged = map(int, code.literal_value.split("x"))
    band = BandType(like.dtype, Band(lanes, vectors, together, bool(ragged)))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, args[2:])

    return band(like, code, types.int64, types.int64), emit


@intrinsic
def extent(typing: Any, band: Any) -> Any:
    """The row's heads and depth, and then the heads and the depth that one pass covers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        heads, depth = cgutils.unpack_tuple(builder, args[0], 2)
        covered = builder.sub(_I64(band.span), band.emit_shift(builder, args[0]))
        return cgutils.pack_array(
            builder, [heads, covered if band.shape.heads > 1 else depth, _I64(band.shape.heads), covered]
        )

    return types.UniTuple(types.int64, 4)(band), emit


def emit_width(builder: Any, value: Any) -> Any:
    """Emit the width of a whole row, heads times depth, from a band's run-time value."""
    return builder.mul(*cgutils.unpack_tuple(builder, value, 2))


@intrinsic
def load_neighbour(typing: Any, band: Any, x: Any, indices: Any, position: Any, start: Any, ahead: Any) -> Any:
    """Load the band at offset `start` of the row `x[indices[position]]`. If `x` is None, so is the result.

    It also prefetches the band for `position + ahead`, unless `ahead` is 0.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pointers(at: Any) -> Any:
            row = builder.sext(emit_item(context, builder, indices, args[2], at), _I64)
            first = builder.add(builder.mul(row, emit_width(builder, args[0])), args[4])
            return band.pointers(context, builder, args[0], x, args[1], first)

        if x == types.none:
            return context.get_dummy_value()
        last = builder.sub(context.make_array(indices)(context, builder, args[2]).nitems, args[5])
        limit = builder.select(cgutils.is_null(builder, args[5]), _I64(0), last)
        with builder.if_then(builder.icmp_signed("<", args[3], limit)):
            emit_prefetch(context, builder, pointers(builder.add(args[3], args[5])), range(band.count), straddles=True)
        return emit_load(builder, pointers(args[3]), x.dtype)

    return (types.none if x == types.none else vectors_of(band))(band, x, indices, *[types.int64] * 3), emit


def _emit_products(builder: Any, left: list[Any], right: list[Any], fresh: list[Any] | None) -> Any:
    """Multiply one head's vectors and sum them to one, in two chains to hide latency. `fresh` masks out overlap."""
    chains: list[Any] = []
    for at, (first, second) in enumerate(zip(left, right, strict=True)):
        if fresh:  # Zeroing one factor would not do, since the other may be infinite.
            second = builder.select(fresh[at], second, second.type(None))
            first = builder.select(fresh[at], first, first.type(None))
        if at < 2:
            chains.append(builder.fmul(first, second))
        else:
            chains[at % 2] = emit_fma(builder, first, second, chains[at % 2])
    return builder.fadd(*chains) if len(chains) > 1 else chains[0]


def _emit_totals(builder: Any, vectors: list[Any]) -> Any:
    """Horizontal sums, in one lane for each vector. Each step adds adjacent lanes of two, and interleaves the sums."""
    count, lanes, step = len(vectors), vectors[0].type.count, 1
    while step < lanes:
        picks = [[lane + lanes - step if lane & step else lane for lane in range(lanes)]]
        picks.append([lane + step for lane in picks[0]])
        pairs = [(vectors[at], vectors[min(at + 1, len(vectors) - 1)]) for at in range(0, len(vectors), 2)]
        masks = [ir.VectorType(_I32, lanes)(pick) for pick in picks]
        vectors = [builder.fadd(*(builder.shuffle_vector(*pair, mask) for mask in masks)) for pair in pairs]
        step *= 2
    totals = ir.VectorType(vectors[0].type.element, count)(ir.Undefined)
    for at in range(count):
        totals = builder.insert_element(
            totals, builder.extract_element(vectors[at // lanes], _I32(at % lanes)), _I32(at)
        )
    return totals


@intrinsic
def store_dots(typing: Any, band: Any, array: Any, start: Any, left: Any, right: Any, column: Any, counted: Any) -> Any:
    """Store each head's dot product of `left` and `right`, from `array[start]` on.

    The bands begin at `column` of their heads. Earlier passes covered `counted` columns, and this adds to their sums.
    """
    each, heads = band.shape.vectors, band.shape.heads

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        fresh = None
        if band.shape.ragged:
            columns, seen = band.emit_columns(builder, args[0]), builder.trunc(builder.sub(args[6], args[5]), _I32)
            fresh = []
            for at, places in enumerate(columns):
                own = _I32(at * band.lanes)
                lowest = builder.select(builder.icmp_signed(">", seen, own), seen, own)
                fresh.append(builder.icmp_signed(">=", places, emit_broadcast(builder, lowest, band.lanes)))
        lefts, rights = (cgutils.unpack_tuple(builder, value) for value in args[3:5])
        cuts = [slice(head * each, (head + 1) * each) for head in range(heads)]
        totals = _emit_totals(builder, [_emit_products(builder, lefts[cut], rights[cut], fresh) for cut in cuts])
        [pointer] = StripType(band.element, heads, 1).pointers(context, builder, _I64(0), array, args[1], args[2])
        with builder.if_else(builder.icmp_signed(">", args[6], _I64(0))) as (later, first):
            with later:
                builder.store(builder.fadd(builder.load(pointer, align=1), totals), pointer, align=1)
            with first:
                builder.store(totals, pointer, align=1)

    return types.void(band, array, types.int64, left, right, types.int64, types.int64), emit
