"""LLVM IR helpers that several intrinsics share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from llvmlite import ir

_I32 = ir.IntType(32)


class Typed(NamedTuple):
    """An intrinsic's argument, with its Numba type."""

    type: Any
    value: Any


def emit_constant(like: Any, number: float) -> Any:
    """A constant vector of the type of `like`, with `number` in every lane."""
    return like.type([like.type.element(number)] * like.type.count)


def emit_shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Emit a shuffle that selects `lanes` from the concatenation of two vectors."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))
