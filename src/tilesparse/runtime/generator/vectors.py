"""The vector vocabulary. These are LLVM's generic vectors, which it lowers to AVX-512, AVX2 or NEON.

Operators work lane by lane, and a comparison gives a vector of bools. Only `fma` fuses a product with a sum.
"""

from collections.abc import Iterable, Sequence
from typing import Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.generator.arrays import array_value
from tilesparse.runtime.generator.builder import emit, emit_call, perform
from tilesparse.runtime.generator.values import (
    BOOL,
    INT64,
    DType,
    Numeric,
    Scalar,
    integer,
    literal,
    llvm_type_of,
    scalar,
)

_INT32 = np.dtype[np.generic](np.int32)


class Vector(Numeric):
    """The numbers in one or more SIMD registers, each of `lanes` lanes."""

    def __init__(self, dtype: DType, lanes: int, registers: Iterable[str]) -> None:
        self.dtype, self.lanes, self.registers = dtype, lanes, tuple(registers)
        self.llvm_type = f"<{lanes} x {llvm_type_of(dtype)}>"

    def __repr__(self) -> str:
        return f"a vector of {len(self.registers)} x {self.lanes} {self.dtype}"

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}{super().suffix}"

    def retyped(self, dtype: DType, registers: Iterable[str]) -> Self:
        return type(self)(dtype, self.lanes, registers)

    def alike(self, *operands: object, least: DType = BOOL) -> Sequence[Self]:
        for operand in operands:
            if isinstance(operand, Vector) and repr(operand) != repr(self):
                raise TypeError(f"{self} and {operand} do not match")
        return [cast(Self, each) if isinstance(each, Vector) else self.filled(cast(float, each)) for each in operands]

    def filled(self, number: float) -> Self:
        """A vector of this shape and type with a number in every lane."""
        return self.held_in(broadcast(number, self.dtype, self.lanes).registers * len(self.registers))

    @property
    def parts(self) -> tuple[Self, ...]:
        """A vector for each register. `joined` is the inverse."""
        return tuple(self.held_in([register]) for register in self.registers)

    def view(self, dtype: DTypeLike) -> "Vector":
        """The same bits as numbers of another type, and so perhaps in more or fewer lanes."""
        new = np.dtype(dtype)
        like = Vector(new, self.lanes * self.dtype.itemsize // new.itemsize, ())
        return like.held_in(emit(f"bitcast {self.llvm_type} {each} to {like.llvm_type}") for each in self.registers)

    def lane(self, index: int) -> float:
        """One number of a vector of one register."""
        number = Scalar(self.dtype, emit(f"extractelement {' '.join(self.typed)}, i64 {integer(index).register}"))
        return cast(float, number if self.dtype.kind in "bf" else number.astype(INT64))

    def bits(self) -> int:
        """The bools of one register as an integer, with the first lane in the lowest bit."""
        packed = emit(f"bitcast {' '.join(self.typed)} to i{self.lanes}")
        return cast(int, Scalar(INT64, packed if self.lanes == 64 else emit(f"zext i{self.lanes} {packed} to i64")))


def joined(vectors: Iterable[Vector]) -> Vector:
    """One vector with the registers of several."""
    first, *others = vectors
    if any((other.dtype, other.lanes) != (first.dtype, first.lanes) for other in others):
        raise TypeError(f"{first} cannot be joined with {others}")
    return first.held_in(register for vector in (first, *others) for register in vector.registers)


def constant(numbers: Iterable[float], dtype: DTypeLike) -> Vector:
    """A register with a constant in each lane."""
    element = np.dtype(dtype)
    items = [f"{llvm_type_of(element)} {literal(number, element)}" for number in numbers]
    return Vector(element, len(items), [f"<{', '.join(items)}>"])


def broadcast(number: float, dtype: DTypeLike, lanes: int) -> Vector:
    """A register with one number, converted to `dtype`, in every lane."""
    like = Vector(np.dtype(dtype), lanes, ())
    kind, item = scalar(number, like.dtype).typed
    if not isinstance(number, Scalar):
        return like.held_in([f"splat ({kind} {item})"])
    first = like.held_in([emit(f"insertelement {like.llvm_type} poison, {kind} {item}, i64 0")])
    return shuffle(first, first, [0] * lanes)


def shuffle(first: Vector, second: Vector, lanes: Iterable[int]) -> Vector:
    """A register with the chosen `lanes` of two, numbered as if the second followed the first."""
    picks = constant(lanes, _INT32)
    operands = ", ".join(" ".join(each.typed) for each in (*first.alike(first, second), picks))
    return Vector(first.dtype, picks.lanes, [emit(f"shufflevector {operands}")])


def concatenate(vectors: Sequence[Vector]) -> Vector:
    """One register with the lanes of several."""
    lanes = sum(vector.lanes for vector in vectors)
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [shuffle(left, right, range(2 * left.lanes)) for left, right in pairs]
    return vectors[0] if vectors[0].lanes == lanes else shuffle(vectors[0], vectors[0], range(lanes))


def where(mask: Vector, first: Vector, second: Vector | float) -> Vector:
    """`first` in the lanes where `mask` holds, and `second` in the others."""
    taken, other = first.alike(first, second)
    if (mask.dtype, mask.lanes) != (BOOL, taken.lanes):
        raise TypeError(f"{mask} is no mask for {taken}")
    kind, triples = taken.llvm_type, zip(mask.registers, taken.registers, other.registers, strict=True)
    return taken.held_in([emit(f"select {mask.llvm_type} {bit}, {kind} {a}, {kind} {b}") for bit, a, b in triples])


def fma(first: Vector | float, second: Vector | float, sums: Vector) -> Vector:
    """`sums + first * second`, with one rounding if the processor can fuse them."""
    left, right, _ = sums.alike(first, second, sums)
    return left.intrinsic("fmuladd", right, sums) if sums.dtype.kind == "f" else sums + left * right


def dot_pairs(first: Vector, second: Vector, sums: Vector) -> Vector:
    """Add to each float32 lane of `sums` the dot product of two pairs of bfloat16, in the same 32 bits of each.

    It needs AVX-512's bfloat16 instructions, which take a subnormal number for zero.
    """
    pairs = f"<{2 * sums.lanes} x bfloat>"
    operands = [(pairs, emit(f"bitcast {' '.join(each.typed)} to {pairs}")) for each in (first, second)]
    name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * sums.lanes}"
    return sums.held_in([emit_call(sums.llvm_type, name, sums.typed, *operands)])


def load(array: NDArray[np.generic], start: int, lanes: int) -> Vector:
    """A register with `array.flat[start : start + lanes]`, which need not be aligned."""
    source = array_value(array)
    if source.dtype.kind not in "iuf":
        raise TypeError(f"a vector cannot be loaded from {source}")
    like = Vector(source.dtype, lanes, ())
    return like.held_in([emit(f"load {like.llvm_type}, ptr {source.address(start, lanes)}, align 1")])


def store(array: NDArray[np.generic], start: int, vector: Vector) -> None:
    """Write one register to `array.flat[start:]`."""
    _store(array, start, vector, "align 1")


def stream(array: NDArray[np.generic], start: int, vector: Vector) -> None:
    """A non-temporal `store`, which skips reading the cache line. It must be aligned, and `fence` must follow."""
    _store(array, start, vector, f"align {vector.lanes * vector.dtype.itemsize}, !nontemporal !{{i32 1}}")


def _store(array: NDArray[np.generic], start: int, vector: Vector, options: str) -> None:
    target = array_value(array)
    if target.dtype != vector.dtype or target.dtype == BOOL:
        raise TypeError(f"{vector} cannot be stored in {target}")
    perform(f"store {' '.join(vector.typed)}, ptr {target.address(start, vector.lanes)}, {options}")


def fence() -> None:
    """Make non-temporal stores visible to other threads."""
    perform("fence seq_cst")
