"""The prefetch instruction, for the planner's kernels and the CPU back end's."""

from llvmlite import ir

from tilesparse.runtime.numba_private import cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def emit_hint(builder: ir.IRBuilder, pointer: ir.Value, offset: int, level: int = 1) -> None:
    """Prefetch for reading the cache line `offset` bytes past a pointer, into the cache of this `level`."""
    prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    prefetch = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
    address = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [_I64(offset)])
    builder.call(prefetch, [address, _I32(0), _I32(4 - level), _I32(1)])
