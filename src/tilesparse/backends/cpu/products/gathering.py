"""Loop construction and loads of the dense operand, shared by the innermost loops of both engines.

A *turned* strip is loaded with its lanes permuted, where that is cheaper. Sums keep that order until they are
stored, when `straightened` undoes it. There are two cases:

- NumPy's large arrays begin half an AVX2 vector past a cache line, where every other vector would straddle two lines.
  Such a strip is loaded from half a vector further on, and its last vector joins its two ends.
- In bfloat16, one load holds two vectors: a shift widens its even numbers, and a mask its odd ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types

from tilesparse.backends.cpu.simd.halves import widen
from tilesparse.backends.cpu.simd.instructions import emit_constant, emit_shuffle
from tilesparse.backends.cpu.simd.vectors import vector_pointers, vectors_of
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)


@contextmanager
def rolled_loop(builder: Any, start: Any, stop: Any) -> Iterator[Any]:
    """A loop over `range(start, stop)`, which is not empty, that LLVM may not unroll.

    Rows and groups are short, and unrolling would add a remainder loop, with a second mispredicted branch.
    """
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(_I64)
    yield index
    following = builder.add(index, _I64(1))
    index.add_incoming(start, before)
    index.add_incoming(following, builder.block)
    module = builder.module
    option = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, option)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after).set_metadata("llvm.loop", loop)
    builder.position_at_end(after)


def emit_operand(builder: Any, strip: Any, pointers: list[Any], i: int, stored: Any) -> Any:
    """Emit the load of vector `i` of the operand's strip, in the accumulators' lane order and type."""
    if not strip.turned:
        return widen(builder, builder.load(pointers[i], align=1), stored)
    if stored == types.int16:
        words = ir.VectorType(_I32, strip.lanes)
        pairs = builder.load(builder.bitcast(pointers[i - i % 2], words.as_pointer()), align=1)
        odd, even = builder.and_(pairs, emit_constant(pairs, -1 << 16)), builder.shl(pairs, emit_constant(pairs, 16))
        return builder.bitcast(odd if i % 2 else even, ir.VectorType(ir.FloatType(), strip.lanes))
    half = ir.VectorType(pointers[i].type.pointee.element, strip.lanes // 2).as_pointer()
    middle = builder.gep(builder.bitcast(pointers[i], half), [_I64(1)])
    if i < strip.count - 1:
        return builder.load(builder.bitcast(middle, pointers[i].type), align=1)
    ends = builder.load(middle, align=1), builder.load(builder.bitcast(pointers[0], half), align=1)
    return emit_shuffle(builder, *ends, range(strip.lanes))


@intrinsic
def load_operand(typing: Any, strip: Any, x: Any, start: Any) -> Any:
    """Load all the vectors of the strip at `x[start]`, turned if the strip is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = vector_pointers(context, builder, strip, args[0], x, *args[1:])
        vectors = [emit_operand(builder, strip, pointers, i, x.dtype) for i in range(strip.count)]
        return cgutils.pack_array(builder, vectors)

    return vectors_of(strip)(strip, x, types.int64), emit


@intrinsic
def straightened(typing: Any, strip: Any, sums: Any, like: Any) -> Any:
    """Put a turned strip's sums back in column order. `like` has the operand's element type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not strip.turned:
            return args[1]
        turned, lanes, half = cgutils.unpack_tuple(builder, args[1]), strip.lanes, strip.lanes // 2

        def straight(i: int) -> Any:
            if like.dtype != types.int16:
                return emit_shuffle(builder, turned[i - 1], turned[i], range(half, half + lanes))
            places = (i % 2 * half + lane // 2 + lane % 2 * lanes for lane in range(lanes))
            return emit_shuffle(builder, turned[i - i % 2], turned[i | 1], places)

        return cgutils.pack_array(builder, [straight(i) for i in range(strip.count)])

    return sums(strip, sums, like), emit
