"""Small pieces of LLVM's language that several intrinsics use."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Typed(NamedTuple):
    """An intrinsic's argument, with its Numba type."""

    type: Any
    value: Any


def emit_constant(like: Any, number: float) -> Any:
    """A vector of the type of `like`."""
    return like.type([like.type.element(number)] * like.type.count)


def emit_shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """These lanes of two vectors, which are numbered on from the first to the second."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))


def emit_hint(builder: Any, pointer: Any, offset: int, level: int = 1) -> None:
    """Ask for the line at `offset` bytes from a pointer, for reading, in the cache of this `level`."""
    prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    prefetch = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
    address = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [_I64(offset)])
    builder.call(prefetch, [address, _I32(0), _I32(4 - level), _I32(1)])
