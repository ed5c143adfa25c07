"""Complex numbers that are known only at run time. They can be loaded, added, multiplied and stored."""

from typing import NoReturn

import numpy as np

from tilesparse.runtime.generator.values import DType, Scalar, Value, scalar


def part_type(dtype: DType) -> DType:
    """The type of a complex type's real and imaginary parts."""
    return np.dtype(f"f{dtype.itemsize // 2}")


class Complex(Value):
    """A pair of floats. The other operand of an operation may be a real number."""

    def __init__(self, dtype: DType, real: object, imag: object = 0) -> None:
        parts = scalar(real, part_type(dtype)), scalar(imag, part_type(dtype))
        self.dtype, self.llvm_type, self.registers = dtype, parts[0].llvm_type, tuple(part.register for part in parts)

    def __repr__(self) -> str:
        return f"a run-time {self.dtype}"

    @property
    def real(self) -> Scalar:
        return Scalar(part_type(self.dtype), self.registers[0])

    @property
    def imag(self) -> Scalar:
        return Scalar(part_type(self.dtype), self.registers[1])

    def __add__(self, other: "Complex | Scalar | float") -> "Complex":
        if not isinstance(other, Complex):
            return Complex(self.dtype, self.real + other, self.imag)
        return Complex(self.dtype, self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: "Complex | Scalar | float") -> "Complex":
        if not isinstance(other, Complex):
            return Complex(self.dtype, self.real * other, self.imag * other)
        real = self.real * other.real - self.imag * other.imag
        return Complex(self.dtype, real, self.real * other.imag + self.imag * other.real)

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("complex numbers cannot be compared")

    __radd__, __rmul__ = __add__, __mul__
