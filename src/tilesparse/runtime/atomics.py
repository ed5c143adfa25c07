"""Sequentially consistent operations on a 64-bit word at an address, and calls through one."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tilesparse.runtime.jit import intrinsic

_WORD = ir.IntType(64)


def _word_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _WORD.as_pointer())


def _read_modify_write(operation: str) -> Any:
    def definition(typing: Any, address: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, _word_at(builder, args[0]), args[1], "seq_cst")

        return types.int64(types.int64, types.int64), emit

    return intrinsic(definition)


fetch_add = _read_modify_write("add")
exchange = _read_modify_write("xchg")


@intrinsic
def read(typing: Any, address: Any) -> Any:
    """The word's value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_word_at(builder, args[0]), "seq_cst", 8)

    return types.int64(types.int64), emit


@intrinsic
def replace_if(typing: Any, address: Any, expected: Any, value: Any) -> Any:
    """Write `value` if the word holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_word_at(builder, args[0]), args[1], args[2], "seq_cst", "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.int64, types.int64, types.int64), emit


@intrinsic
def call(typing: Any, function: Any, argument: Any) -> Any:
    """Call the C function `void (*)(void *)` at an address."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.VoidType(), [_WORD]).as_pointer()), args[1:])

    return types.void(types.int64, types.int64), emit


@intrinsic
def give_way(typing: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        prototype = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, "sched_yield"), [])

    return types.void(), emit
