"""Lane-wise SIMD arithmetic on strips. A scalar operand is broadcast to every lane."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from tilesparse.backends.cpu.simd.instructions import emit_constant
from tilesparse.backends.cpu.simd.vectors import VectorsType, emit_broadcast, emit_fma, vectors_of
from tilesparse.formats.scoring import DROPPED_BITS, FACTORS, HEAD_STEP, SHIFTS
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_I32 = ir.IntType(32)

# By a float's width in bits: its fraction bits, its exponent bias, and the Taylor terms that `exp` needs.
_FLOATS = {32: (23, 127, 8), 64: (52, 1023, 14)}
_LN2 = (0.693359375, -2.121944400546905827679e-4)  # ln 2 in two parts; the first's multiples are exact.


def emit_vectors(context: Any, builder: Any, like: VectorsType, kind: Any, value: Any) -> list[Any]:
    """Emit an operand as a list of vectors of the type `like`, broadcasting a scalar."""
    if isinstance(kind, VectorsType):
        return list(cgutils.unpack_tuple(builder, value))
    return [emit_broadcast(builder, context.cast(builder, value, kind, like.element), like.lanes)] * like.count


def lanewise(emit_one: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and the code of an intrinsic that gives `emit_one(builder, *vectors)` for each vector."""
    like = next(kind for kind in kinds if isinstance(kind, VectorsType))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [emit_vectors(context, builder, like, *pair) for pair in zip(kinds, args, strict=True)]
        return cgutils.pack_array(builder, [emit_one(builder, *vectors) for vectors in zip(*operands, strict=True)])

    return like(*kinds), emit


def emit_arithmetic(op: str, builder: Any, left: Any, right: Any) -> Any:
    """Emit "add", "sub", "mul" or "div". They are never fused into an FMA, so all kernels round alike."""
    return getattr(builder, op if isinstance(left.type.element, ir.IntType) else f"f{op}")(left, right)


def _binary(emit_one: Callable[..., Any]) -> Callable[..., Any]:
    def definition(typing: Any, left: Any, right: Any) -> Any:
        return lanewise(emit_one, left, right)

    return intrinsic(definition)


add = _binary(lambda *operands: emit_arithmetic("add", *operands))
subtract = _binary(lambda *operands: emit_arithmetic("sub", *operands))
multiply = _binary(lambda *operands: emit_arithmetic("mul", *operands))
divide = _binary(lambda *operands: emit_arithmetic("div", *operands))
# A maximum that keeps the first operand if either is NaN.
larger = _binary(lambda builder, left, right: builder.select(builder.fcmp_ordered(">", right, left), right, left))


@intrinsic
def by_sign(typing: Any, vectors: Any, above: Any, below: Any) -> Any:
    """`above` where a lane is positive, and otherwise `below`."""

    def emit_one(builder: Any, vector: Any, first: Any, second: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", vector, vector.type(None)), first, second)

    return lanewise(emit_one, vectors, above, below)


@intrinsic
def lowest(typing: Any, strip: Any) -> Any:
    """A strip of the lowest finite float."""
    fraction, bias, _ = _FLOATS[strip.element.bitwidth]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = context.get_value_type(signature.return_type).element(None)
        return cgutils.pack_array(builder, [emit_constant(zero, -(2 - 2**-fraction) * 2.0**bias)] * strip.count)

    return vectors_of(strip)(strip), emit


@intrinsic
def exp(typing: Any, vectors: Any) -> Any:
    """Vector exp, within two roundings, for arguments not much above 0. Subnormal results flush to 0; NaN stays."""
    bits = vectors.element.bitwidth
    fraction, bias, terms = _FLOATS[bits]

    def emit_one(builder: Any, power: Any) -> Any:
        def every(number: float) -> Any:
            return emit_constant(power, number)

        # Adding this large constant rounds the base-2 exponent to an integer, and leaves it, biased, in the low bits.
        rounder = every(1.5 * 2**fraction + bias)
        shifted = emit_fma(builder, power, every(1 / math.log(2)), rounder)
        whole, rest = builder.fsub(shifted, rounder), power
        for part in _LN2:
            rest = emit_fma(builder, whole, every(-part), rest)
        series = every(1 / math.factorial(terms - 1))
        for term in reversed(range(terms - 1)):
            series = emit_fma(builder, series, rest, every(1 / math.factorial(term)))
        integers = builder.bitcast(shifted, ir.VectorType(ir.IntType(bits), power.type.count))
        two_to_whole = builder.bitcast(builder.shl(integers, emit_constant(integers, fraction)), power.type)
        vanishes = builder.fcmp_ordered("<", power, every((1.5 - bias) * math.log(2)))
        return builder.select(vanishes, every(0), builder.fmul(series, two_to_whole))

    return lanewise(emit_one, vectors)


def _emit_mix(builder: Any, bits: Any) -> Any:
    for shift, factor in zip(SHIFTS, (*FACTORS, 1), strict=True):
        bits = builder.xor(bits, builder.lshr(bits, emit_constant(bits, shift)))
        bits = builder.mul(bits, emit_constant(bits, factor))
    return bits


@intrinsic
def dropout_mask(typing: Any, band: Any, entry: Any, head: Any, key: Any, boost: Any) -> Any:
    """For an entry's heads from `head` on, `boost` where dropout keeps the weight and 0 where not.

    `key` is the tuple (low, high, threshold). See `formats.scoring`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = *args[1:3], *cgutils.unpack_tuple(builder, args[3])
        number, first, low, high, threshold = (
            emit_broadcast(builder, builder.trunc(each, _I32), band.lanes) for each in integers
        )
        base = builder.add(_emit_mix(builder, builder.xor(number, low)), high)
        kept = emit_vectors(context, builder, signature.return_type, boost, args[4])[0]
        vectors = []
        for columns in band.emit_columns(builder, args[0]):
            steps = builder.mul(builder.add(first, columns), emit_constant(columns, HEAD_STEP))
            draws = builder.lshr(_emit_mix(builder, builder.add(base, steps)), emit_constant(columns, DROPPED_BITS))
            vectors.append(builder.select(builder.icmp_signed(">=", draws, threshold), kept, kept.type(None)))
        return cgutils.pack_array(builder, vectors)

    return vectors_of(band)(band, types.int64, types.int64, types.UniTuple(types.int64, 3), boost), emit
