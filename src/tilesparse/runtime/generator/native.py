"""Operations below Python's level: bits, raw addresses, atomics and C functions. Addresses are plain integers."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.generator.arrays import ArrayValue, Pointer, array_value, free_allocations
from tilesparse.runtime.generator.builder import Module, current, emit, emit_call, end_block, perform, writing
from tilesparse.runtime.generator.control import Edge, join
from tilesparse.runtime.generator.values import BOOL, INT64, Scalar, integer
from tilesparse.runtime.generator.vectors import Vector

Bits = TypeVar("Bits", int, Vector)
Words = NDArray[np.int64]


def _integer(register: str) -> int:
    return cast(int, Scalar(INT64, register))


def count_bits(word: Bits) -> Bits:
    """Population count: the number of set bits, in a word or in each lane of a vector."""
    return word.intrinsic("ctpop") if isinstance(word, Vector) else cast(int, integer(word).intrinsic("ctpop"))


def lowest_bit(word: int) -> int:
    """The index of the lowest set bit, or 64 if there is none."""
    return _integer(emit_call("i64", "llvm.cttz.i64", integer(word).typed, ("i1", "false")))


def prefetch(array: NDArray[np.generic], index: int, level: int = 1) -> None:
    """Bring the cache line of `array.flat[index]` into the cache of this level. No index can make it fault."""
    options = ("i32", "0"), ("i32", str(4 - level)), ("i32", "1")  # for reading, into that level, as data
    emit_call("void", "llvm.prefetch.p0", ("ptr", array_value(array).address(index, None)), *options)


def keep_in_memory(array: NDArray[np.generic]) -> None:
    """Have LLVM assume that the array is read and written here, so that it does not hold its items in registers."""
    perform(f'call void asm sideeffect "", "r,~{{memory}}"(ptr {array_value(array).data.register})')


def address_of(array: NDArray[np.generic]) -> int:
    return _integer(emit(f"ptrtoint ptr {array_value(array).data.register} to i64"))


def pointer_to(address: object) -> Pointer:
    return Pointer(emit(f"inttoptr i64 {integer(address).register} to ptr"))


def array_at(address: int, count: int, dtype: DTypeLike = np.int64) -> Words:
    """The memory at an address as an array."""
    return cast(Words, ArrayValue(np.dtype(dtype), pointer_to(address), (count,)))


def _word(words: Words, index: int) -> str:
    return f"ptr {array_value(words).address(index, 1)}"


def atomic_read(words: Words, index: int) -> int:
    """`words[index]`. Like the other atomics, it is sequentially consistent."""
    return _integer(emit(f"load atomic i64, {_word(words, index)} seq_cst, align 8"))


def fetch_add(words: Words, index: int, number: int) -> int:
    """Add to a word, and return what it held."""
    return _integer(emit(f"atomicrmw add {_word(words, index)}, i64 {integer(number).register} seq_cst"))


def exchange(words: Words, index: int, number: int) -> int:
    """Write a word, and return what it held."""
    return _integer(emit(f"atomicrmw xchg {_word(words, index)}, i64 {integer(number).register} seq_cst"))


def replace_if(words: Words, index: int, expected: int, number: int) -> bool:
    """Compare and swap: write `number` if the word holds `expected`, and say whether it did."""
    old, new = integer(expected).register, integer(number).register
    outcome = emit(f"cmpxchg {_word(words, index)}, i64 {old}, i64 {new} seq_cst seq_cst")
    return cast(bool, Scalar(BOOL, emit(f"extractvalue {{i64, i1}} {outcome}, 1")))


def c_call(function: str | int, *arguments: int) -> int:
    """Call a C function of this process, by name or address. It takes and returns 64-bit integers or pointers."""
    typed = [integer(argument).typed for argument in arguments]
    if isinstance(function, str):
        return _integer(emit_call("i64", function, *typed))
    return _integer(emit(f"call i64 {pointer_to(function).register}({', '.join(map(' '.join, typed))})"))


def c_int(returned: int) -> int:
    """The result of a C function that returns a non-negative `int`, which fills only half of its register."""
    return returned & 0xFFFFFFFF


def go_to_failure() -> Scalar | None:
    """Go on where the current function fails, and return the address of its failure record. None if it never fails."""
    failures = [Edge(block, Scalar(INT64, record)) for record, block in current().failures]
    return integer(join(failures)) if failures else None


def define_c_function(module: Module, name: str, arity: int, body: Callable[..., int | None]) -> None:
    """Write a C function of integers. It returns the result of `body`, or 0 for None, or else a failure record."""
    parameters = [f"%argument{number}" for number in range(arity)]
    linkage = "internal " if module.functions else ""
    with writing(module, f"{linkage}i64 @{name}({', '.join(f'i64 {each}' for each in parameters)}) noinline"):
        result = body(*map(_integer, parameters))
        if current().block is not None:
            _return(0 if result is None else result)
        if (failure := go_to_failure()) is not None:
            _return(failure)


def _return(number: object) -> None:
    free_allocations()
    end_block(f"ret i64 {integer(number).register}")


def function_address(body: Callable[..., int | None], arity: int) -> int:
    """Write `body` as a C function of `arity` integers, beside the current one, and return its address."""
    module = current().module
    name = module.name("function")
    define_c_function(module, name, arity, body)
    return _integer(f"ptrtoint (ptr @{name} to i64)")
