"""Intrinsics for the thread pool: sequentially consistent atomics on the int64 at an address, and two C calls."""

from typing import Any

from llvmlite import ir
from numba import types

from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_WORD = ir.IntType(64)


def _word_at(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, _WORD.as_pointer())


def _read_modify_write(operation: str) -> Any:
    def definition(typing: Any, address: Any, value: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, _word_at(builder, args[0]), args[1], "seq_cst")

        return types.int64(types.int64, types.int64), emit

    return intrinsic(definition)


fetch_add = _read_modify_write("add")
exchange = _read_modify_write("xchg")


@intrinsic
def read(typing: Any, address: Any) -> Any:
    """Load the word at `address`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_word_at(builder, args[0]), "seq_cst", 8)

    return types.int64(types.int64), emit


@intrinsic
def replace_if(typing: Any, address: Any, expected: Any, value: Any) -> Any:
    """Compare and swap: write `value` if the word holds `expected`, and say whether it did."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_word_at(builder, args[0]), args[1], args[2], "seq_cst", "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.int64, types.int64, types.int64), emit


@intrinsic
def call(typing: Any, function: Any, argument: Any) -> Any:
    """Call the C function `void (*)(void *)` at an address."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.VoidType(), [_WORD]).as_pointer()), args[1:])

    return types.void(types.int64, types.int64), emit


@intrinsic
def give_way(typing: Any) -> Any:
    """Call `sched_yield`, so that a thread that is waiting for this core can run."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        prototype = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, "sched_yield"), [])

    return types.void(), emit
