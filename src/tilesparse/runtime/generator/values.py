"""Numbers that are known only at run time. Their operators write instructions, and give new such numbers.

A `Scalar` is a bool, an int64, a float32 or a float64. Integers wrap on overflow. As in NumPy, a Python number takes
the type of a float32 that it meets. A `Vector` keeps its element type, and a scalar that meets it is broadcast.
"""

import functools
import struct
from collections.abc import Iterable, Sequence
from typing import Self, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from tilesparse.runtime.generator.builder import emit, emit_call, fail_unless, failure_record

DType: TypeAlias = np.dtype[np.generic]
BOOL, INT64, FLOAT32, FLOAT64 = (np.dtype[np.generic](name) for name in ("bool", "int64", "float32", "float64"))
CONSTANTS = (int, float, np.bool_, np.integer, np.floating)

_FLOATS = {2: "half", 4: "float", 8: "double"}
# Each comparison's predicate for signed integers, unsigned ones and floats. Only `!=` holds for a NaN.
_PREDICATES = {
    "==": ("eq", "eq", "oeq"),
    "!=": ("ne", "ne", "une"),
    "<": ("slt", "ult", "olt"),
    "<=": ("sle", "ule", "ole"),
    ">": ("sgt", "ugt", "ogt"),
    ">=": ("sge", "uge", "oge"),
}


@functools.cache
def llvm_type_of(dtype: DType) -> str:
    if dtype.kind == "c":
        return f"[2 x {llvm_type_of(np.dtype(f'{dtype.byteorder}f{dtype.itemsize // 2}'))}]"
    if not dtype.isnative or dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise TypeError(f"a kernel cannot use the type {dtype}")
    return "i1" if dtype.kind == "b" else _FLOATS[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}"


def literal(number: float, dtype: DType) -> str:
    """A constant of this type, as LLVM writes it."""
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", np.array(number, dtype).item()).hex()
    if dtype.kind == "b":
        return "true" if number else "false"
    half = 1 << 8 * dtype.itemsize - 1
    return str((int(number) + half) % (2 * half) - half)


class Value:
    """Something that is held in registers of one LLVM type."""

    llvm_type: str
    registers: tuple[str, ...]

    def held_in(self, registers: Iterable[str]) -> Self:
        """A value of the same type, in other registers."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, registers=tuple(registers))
        return other

    @property
    def register(self) -> str:
        [only] = self.registers
        return only

    @property
    def typed(self) -> tuple[str, str]:
        return self.llvm_type, self.register

    def __bool__(self) -> bool:
        raise TypeError("this needs a constant, but the value is known only at run time")


class Numeric(Value):
    """The operators that scalars and vectors share."""

    __array_ufunc__ = None  # NumPy's scalars then leave mixed operations to us.
    dtype: DType

    def alike(self, *operands: object, least: DType = BOOL) -> Sequence[Self]:
        """The operands of one operation in a common type, which for scalars is no narrower than `least`."""
        raise NotImplementedError

    def retyped(self, dtype: DType, registers: Iterable[str]) -> Self:
        """A value of this shape and another element type."""
        raise NotImplementedError

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert the numbers. A float is rounded toward zero to make an integer, and an integer is cut short."""
        old, new = self.dtype, np.dtype(dtype)
        if new.kind == "b" and old.kind != "b":
            return self._compare("!=", 0)
        result = self.retyped(new, self.registers)
        if result.llvm_type == self.llvm_type:
            return result
        if old.kind == "f" and new.kind != "f":
            name = f"llvm.fptosi.sat.{result.suffix}.{self.suffix}"
            return result.held_in(emit_call(result.llvm_type, name, (self.llvm_type, each)) for each in self.registers)
        if new.kind == "f" and old.kind == "f":
            cast = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif new.kind == "f":
            cast = "sitofp" if old.kind == "i" else "uitofp"
        else:
            cast = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return result.held_in(emit(f"{cast} {self.llvm_type} {each} to {result.llvm_type}") for each in self.registers)

    @property
    def suffix(self) -> str:
        """The type as it appears in the name of an intrinsic."""
        return f"f{8 * self.dtype.itemsize}" if self.dtype.kind == "f" else llvm_type_of(self.dtype)

    def intrinsic(self, name: str, *others: Self) -> Self:
        """Call `llvm.<name>` on this and other values of its type."""
        kind, name = self.llvm_type, f"llvm.{name}.{self.suffix}"
        groups = zip(self.registers, *(other.registers for other in others), strict=True)
        return self.held_in([emit_call(kind, name, *((kind, each) for each in group)) for group in groups])

    def _each(self, instruction: str, other: Self) -> list[str]:
        pairs = zip(self.registers, other.registers, strict=True)
        return [emit(f"{instruction} {self.llvm_type} {left}, {right}") for left, right in pairs]

    def _arithmetic(self, name: str, *operands: object) -> Self:
        left, right = self.alike(*operands, least=FLOAT64 if name == "div" else INT64)
        if name == "div" and left.dtype.kind != "f":
            raise TypeError("vectors of integers cannot be divided")
        return left.held_in(left._each(f"f{name}" if left.dtype.kind == "f" else name, right))

    def _bitwise(self, name: str, *operands: object) -> Self:
        left, right = self.alike(*operands)
        if left.dtype.kind == "f":
            raise TypeError("floats have no bitwise operations")
        return left.held_in(left._each(name, right))

    def _shift(self, name: str, number: object, distance: object) -> Self:
        """A distance counts modulo the width of the type, as in the processor."""
        [like, _] = self.alike(number, distance, least=INT64)
        if like.dtype.kind == "f":
            raise TypeError("floats cannot be shifted")
        left, right = self.alike(like, distance & (8 * like.dtype.itemsize - 1))  # type: ignore[operator]
        return left.held_in(left._each("lshr" if name == "ashr" and left.dtype.kind == "u" else name, right))

    def _compare(self, symbol: str, other: object) -> Self:
        left, right = self.alike(self, other, least=INT64)
        signed, unsigned, ordered = _PREDICATES[symbol]
        instruction = {"f": f"fcmp {ordered}", "i": f"icmp {signed}"}.get(left.dtype.kind, f"icmp {unsigned}")
        return left.retyped(BOOL, left._each(instruction, right))

    def __add__(self, other: Self | float) -> Self:
        return self._arithmetic("add", self, other)

    def __radd__(self, other: float) -> Self:
        return self._arithmetic("add", other, self)

    def __sub__(self, other: Self | float) -> Self:
        return self._arithmetic("sub", self, other)

    def __rsub__(self, other: float) -> Self:
        return self._arithmetic("sub", other, self)

    def __mul__(self, other: Self | float) -> Self:
        return self._arithmetic("mul", self, other)

    def __rmul__(self, other: float) -> Self:
        return self._arithmetic("mul", other, self)

    def __truediv__(self, other: Self | float) -> Self:
        return self._arithmetic("div", self, other)

    def __rtruediv__(self, other: float) -> Self:
        return self._arithmetic("div", other, self)

    def __neg__(self) -> Self:
        if self.dtype.kind != "f":
            return 0 - self
        return self.held_in(emit(f"fneg {self.llvm_type} {each}") for each in self.registers)

    def __and__(self, other: Self | int) -> Self:
        return self._bitwise("and", self, other)

    def __or__(self, other: Self | int) -> Self:
        return self._bitwise("or", self, other)

    def __xor__(self, other: Self | int) -> Self:
        return self._bitwise("xor", self, other)

    def __rand__(self, other: int) -> Self:
        return self & other

    def __ror__(self, other: int) -> Self:
        return self | other

    def __rxor__(self, other: int) -> Self:
        return self ^ other

    def __invert__(self) -> Self:
        return self ^ -1

    def __lshift__(self, other: Self | int) -> Self:
        return self._shift("shl", self, other)

    def __rlshift__(self, other: int) -> Self:
        return self._shift("shl", other, self)

    def __rshift__(self, other: Self | int) -> Self:
        return self._shift("ashr", self, other)

    def __rrshift__(self, other: int) -> Self:
        return self._shift("ashr", other, self)

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return self._compare("!=", other)

    def __lt__(self, other: Self | float) -> Self:
        return self._compare("<", other)

    def __le__(self, other: Self | float) -> Self:
        return self._compare("<=", other)

    def __gt__(self, other: Self | float) -> Self:
        return self._compare(">", other)

    def __ge__(self, other: Self | float) -> Self:
        return self._compare(">=", other)


class Scalar(Numeric):
    """One number."""

    def __init__(self, dtype: DType, register: str) -> None:
        self.dtype, self.llvm_type, self.registers = dtype, llvm_type_of(dtype), (register,)

    def __repr__(self) -> str:
        return f"a run-time {self.dtype}"

    def alike(self, *operands: object, least: DType = BOOL) -> Sequence[Self]:
        for operand in operands:
            if isinstance(operand, Numeric) and not isinstance(operand, Scalar):
                return operand.alike(*operands)  # type: ignore[return-value]
        dtype = common_type(operands, least)
        return [scalar(operand, dtype) for operand in operands]  # type: ignore[misc]

    def retyped(self, dtype: DType, registers: Iterable[str]) -> Self:
        return type(self)(dtype, *registers)

    def __abs__(self) -> "Scalar":
        return self.intrinsic("fabs") if self.dtype.kind == "f" else select(self < 0, -self, self)

    def __floordiv__(self, other: "Scalar | int") -> "Scalar":
        return integer(self) >> other.bit_length() - 1 if _is_power_of_two(other) else _divide(self, other)[0]

    def __rfloordiv__(self, other: int) -> "Scalar":
        return _divide(other, self)[0]

    def __mod__(self, other: "Scalar | int") -> "Scalar":
        return integer(self) & other - 1 if _is_power_of_two(other) else _divide(self, other)[1]

    def __rmod__(self, other: int) -> "Scalar":
        return _divide(other, self)[1]


def type_of(number: object) -> DType:
    """The type that a scalar or a constant has in a register."""
    if isinstance(number, Scalar):
        return number.dtype
    if not isinstance(number, CONSTANTS):
        raise TypeError(f"expected a number, got {number!r}")
    if isinstance(number, bool | np.bool_):
        return BOOL
    return INT64 if isinstance(number, int | np.integer) else FLOAT32 if isinstance(number, np.float32) else FLOAT64


def common_type(numbers: Sequence[object], least: DType = BOOL) -> DType:
    """The type of an operation on scalars and constants."""
    types = {type_of(number) for number in numbers if type(number) is not float}
    if FLOAT32 in types and FLOAT64 not in types:
        return FLOAT32
    types |= {least, *map(type_of, numbers)}
    return next(dtype for dtype in (FLOAT64, INT64, BOOL) if dtype in types)


def scalar(number: object, dtype: DType | None = None) -> Scalar:
    """A scalar or a constant as a `Scalar`, of its own type or of `dtype`."""
    own = type_of(number)
    if isinstance(number, Scalar):
        return number if dtype is None or dtype == own else number.astype(dtype)
    dtype = own if dtype is None else dtype
    return Scalar(dtype, literal(number, dtype))  # type: ignore[arg-type]


def integer(number: object) -> Scalar:
    """An index or a count, as an int64."""
    if type_of(number).kind == "f":
        raise TypeError(f"expected an integer, got {number!r}")
    return scalar(number, INT64)


def select(condition: Scalar, first: object, second: object) -> Scalar:
    """`first if condition else second`, without a branch."""
    taken, other = condition.alike(first, second)
    kind = taken.llvm_type
    return taken.held_in([emit(f"select i1 {condition.register}, {kind} {taken.register}, {kind} {other.register}")])


def require(condition: object, error: type[Exception], message: str) -> None:
    """Have the kernel raise `error(message)` unless the condition holds."""
    if condition is not True:
        fail_unless(scalar(condition, BOOL).register, failure_record(error, message))


def _is_power_of_two(number: object) -> TypeGuard[int]:
    return isinstance(number, int) and number > 0 and number.bit_count() == 1


def _divide(dividend: Scalar | int, divisor: Scalar | int) -> tuple[Scalar, Scalar]:
    """`divmod`. The processor rounds the quotient toward zero, where Python rounds it down."""
    left, right = integer(dividend), integer(divisor)
    require(divisor != 0, ZeroDivisionError, "integer division by zero in a kernel")
    if isinstance(divisor, Scalar) or divisor == -1:  # The processor would trap on the lowest int64 over -1.
        left, right = select(right == -1, -left, left), select(right == -1, 1, right)
    quotient, rest = (Scalar(INT64, emit(f"{name} i64 {left.register}, {right.register}")) for name in ("sdiv", "srem"))
    is_over = rest < 0 if isinstance(divisor, int) and divisor > 0 else (rest != 0) & ((rest ^ right) < 0)
    return quotient - is_over, select(is_over, rest + right, rest)
