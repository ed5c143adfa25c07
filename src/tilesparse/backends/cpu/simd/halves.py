"""Conversion between float16 or bfloat16 in memory and float32 in registers.

Numba has neither half type, so arrays of them reach a kernel as 16-bit integers: float16 as uint16 and
bfloat16 as int16. Integer products use neither, because they run in int64.
"""

from typing import Any

from llvmlite import ir
from numba import types

from tilesparse.backends.cpu.simd.instructions import emit_constant
from tilesparse.runtime.host import cpu_features, is_arm

_I16, _I32, _F16, _F32 = ir.IntType(16), ir.IntType(32), ir.HalfType(), ir.FloatType()


def _like(vector: Any, element: Any) -> Any:
    return ir.VectorType(element, vector.type.count)


def converts_float16() -> bool:
    """Whether the processor has instructions for float16. Without them LLVM calls helpers that Numba lacks."""
    return is_arm() or "f16c" in cpu_features()


def widen(builder: Any, vector: Any, stored: Any) -> Any:
    """Emit the conversion of a vector from the `stored` type to its accumulation type."""
    if stored == types.uint16:
        return builder.fpext(builder.bitcast(vector, _like(vector, _F16)), _like(vector, _F32))
    if stored == types.int16:
        bits = builder.zext(vector, _like(vector, _I32))
        return builder.bitcast(builder.shl(bits, emit_constant(bits, 16)), _like(vector, _F32))
    return vector


def narrow(builder: Any, vector: Any, stored: Any) -> Any:
    """The reverse of `widen`, rounding to nearest, ties to even."""
    if stored == types.uint16:
        return builder.bitcast(builder.fptrunc(vector, _like(vector, _F16)), _like(vector, _I16))
    if stored == types.int16:
        bits = builder.bitcast(vector, _like(vector, _I32))
        sixteen = emit_constant(bits, 16)
        odd = builder.and_(builder.lshr(bits, sixteen), emit_constant(bits, 1))
        rounded = builder.lshr(builder.add(bits, builder.add(odd, emit_constant(bits, 0x7FFF))), sixteen)
        is_nan = builder.fcmp_unordered("uno", vector, vector)  # Rounding could carry a NaN into a zero.
        return builder.trunc(builder.select(is_nan, emit_constant(bits, 0x7FC0), rounded), _like(vector, _I16))
    return vector
