"""What a kernel for an NVIDIA GPU uses beside the subset of Python: its thread's place, shared memory and atomics."""

from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.generator.arrays import ArrayValue, Pointer, array_value
from tilesparse.runtime.generator.builder import current, emit, emit_call
from tilesparse.runtime.generator.values import INT64, Scalar, scalar

Number = TypeVar("Number", int, float)

_RELAXED = 'syncscope("device") monotonic'


def _special_register(name: str) -> int:
    return cast(int, Scalar(np.dtype(np.uint32), emit_call("i32", f"llvm.nvvm.read.ptx.sreg.{name}.x")).astype(INT64))


def thread_index() -> int:
    """In its block."""
    return _special_register("tid")


def thread_count() -> int:
    """Of a block."""
    return _special_register("ntid")


def block_index() -> int:
    return _special_register("ctaid")


def block_count() -> int:
    return _special_register("nctaid")


def barrier() -> None:
    """Wait for every thread of the block, and then see what they wrote."""
    emit_call("void", "llvm.nvvm.barrier0")


def shared_array(offset: int, count: int, dtype: DTypeLike) -> NDArray[np.generic]:
    """An uninitialised array, `offset` bytes into the shared memory that the launch gave the block."""
    current().module.declare("@shared_memory = external addrspace(3) global [0 x i8], align 16")
    memory = Pointer(emit("addrspacecast ptr addrspace(3) @shared_memory to ptr"))
    start = ArrayValue(np.dtype(np.uint8), memory, (0,)).address(offset, None)
    return cast(NDArray[np.generic], ArrayValue(np.dtype(dtype), Pointer(start), (count,)))


def _loaded(dtype: np.dtype[np.generic], register: str) -> Scalar:
    return Scalar(dtype, register).astype(dtype if dtype.kind == "f" else INT64)


def atomic_add(array: NDArray[np.generic], index: int, number: Number) -> Number:
    """Add to an item, and return what it held. Like `compare_and_swap`, it orders no other access."""
    item, term = array_value(array).address(index, 1), " ".join(scalar(number, array.dtype).typed)
    operation = "fadd" if array.dtype.kind == "f" else "add"
    return cast(Number, _loaded(array.dtype, emit(f"atomicrmw {operation} ptr {item}, {term} {_RELAXED}")))


def compare_and_swap(array: NDArray[np.generic], index: int, expected: int, number: int) -> int:
    """Write `number` if the item holds `expected`, and return what it held."""
    item, old, new = array_value(array).address(index, 1), scalar(expected, array.dtype), scalar(number, array.dtype)
    outcome = emit(f"cmpxchg ptr {item}, {' '.join(old.typed)}, {' '.join(new.typed)} {_RELAXED} monotonic")
    return cast(int, _loaded(array.dtype, emit(f"extractvalue {{{old.llvm_type}, i1}} {outcome}, 0")))
