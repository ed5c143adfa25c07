"""NumPy arrays inside a kernel: indexing, slicing, and allocation."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import NoReturn, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesparse.runtime.generator.builder import current, emit, emit_call, perform
from tilesparse.runtime.generator.complexes import Complex, part_type
from tilesparse.runtime.generator.values import (
    BOOL,
    FLOAT64,
    INT64,
    DType,
    Scalar,
    Value,
    integer,
    literal,
    llvm_type_of,
    require,
    scalar,
    select,
    type_of,
)

Size: TypeAlias = int | Scalar

_BYTE = np.dtype[np.generic](np.uint8)
_MOST_ITEMS = 1 << 59  # More would overflow a count of bytes.


class Pointer(Value):
    """An address. Its memory comes from outside, or from one of the function's first `allocations` allocations."""

    llvm_type = "ptr"

    def __init__(self, register: str, allocations: int = 0) -> None:
        self.registers, self.allocations = (register,), allocations


class ArrayValue:
    """An array. Each size may be a constant. `strides` are in bytes, and are None for a contiguous array."""

    def __init__(self, dtype: DType, data: Pointer, shape: Sequence[Size], strides: Sequence[Size] | None = None):
        self.dtype, self.itemsize, self.data = dtype, dtype.itemsize, data
        self.shape, self.strides = tuple(shape), None if strides is None else tuple(strides)
        self._stored = _BYTE if dtype == BOOL else dtype

    def __repr__(self) -> str:
        return f"a {'strided ' * bool(self.strides)}{len(self.shape)}-D array of {self.dtype}"

    def __iter__(self) -> Iterator[object]:
        raise TypeError("only a `for` statement can iterate over an array")

    def __bool__(self) -> bool:
        raise TypeError("an array is neither true nor false")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("arrays cannot be compared")

    @property
    def size(self) -> Size:
        return _product(self.shape)

    def reshape(self, *shape: Size) -> "ArrayValue":
        """A view of a contiguous array. The first size may be -1."""
        if self.strides:
            raise TypeError("only a contiguous array can be reshaped")
        rows = self.size // _product(shape[1:]) if isinstance(shape[0], int) and shape[0] < 0 else shape[0]
        return ArrayValue(self.dtype, self.data, (rows, *shape[1:]))

    def address(self, start: Size, count: int | None) -> str:
        """A pointer to `count` items from `flat[start]`. With None they will not be accessed, and may be anywhere."""
        if self.strides:
            return self._advanced(start).register if count is None else self.reshape(-1).address(start, count)
        if count is not None:
            _check(start, self.size, count)
        return _step(self.data, llvm_type_of(self._stored), start, is_inside=count is not None).register

    def __getitem__(self, index: "Size | slice | tuple[Size | slice, ...]") -> "Scalar | Complex | ArrayValue":
        if isinstance(index, tuple):
            return self._outer(index[:-1])[index[-1]]
        if isinstance(index, slice):
            return self._slice(index)
        data = self._item(index)
        if len(self.shape) > 1:
            return ArrayValue(self.dtype, data, self.shape[1:], self.strides and self.strides[1:])
        if self.dtype.kind == "c":
            parts = ArrayValue(part_type(self.dtype), data, (2,))
            return Complex(self.dtype, parts[0], parts[1])
        loaded = Scalar(self._stored, emit(f"load {llvm_type_of(self._stored)}, {self._accessed(data)}"))
        return loaded.astype(self.dtype if self.dtype.kind in "bf" else INT64)

    def __setitem__(self, index: "Size | tuple[Size, ...]", number: object) -> None:
        if isinstance(index, tuple):
            self._outer(index[:-1])[index[-1]] = number
            return
        if len(self.shape) > 1 or isinstance(index, slice):
            raise TypeError("a kernel assigns to one item at a time; see `fill` and `copy_items`")
        if self.dtype.kind == "c":
            parts = ArrayValue(part_type(self.dtype), self._item(index), (2,))
            parts[0], parts[1] = (number.real, number.imag) if isinstance(number, Complex) else (number, 0)
            return
        if type_of(number).kind == "f" and self.dtype.kind in "iu":
            raise TypeError(f"a float must be rounded with `int` to be stored in {self}")
        stored = scalar(number, self.dtype).astype(self._stored)
        perform(f"store {stored.llvm_type} {stored.register}, {self._accessed(self._item(index))}")

    def _accessed(self, item: Pointer) -> str:
        return f"ptr {item.register}, align {self.itemsize if current().module.is_aligned else 1}"

    def _outer(self, indices: "tuple[Size | slice, ...]") -> "ArrayValue":
        array = self
        for index in indices:
            if isinstance(index, slice):
                raise TypeError("only the last index may be a slice")
            array = array_value(array[index])
        return array

    def _item(self, index: Size) -> Pointer:
        index = self._from_end(index)
        _check(index, self.shape[0], 1)
        return self._advanced(index, is_inside=True)

    def _from_end(self, index: Size) -> Size:
        """Only a constant counts from the end when it is negative, so that no loop has to test for that."""
        return self.shape[0] + index if isinstance(index, int) and index < 0 else index

    def _bound(self, index: Size) -> Size:
        return larger(self._from_end(index), 0) if isinstance(index, int) and index < 0 else index

    def _advanced(self, rows: Size, *, is_inside: bool = False) -> Pointer:
        if self.strides:
            return _step(self.data, "i8", rows * self.strides[0], is_inside=False)
        return _step(self.data, llvm_type_of(self._stored), _product((rows, *self.shape[1:])), is_inside=is_inside)

    def _slice(self, cut: slice) -> "ArrayValue":
        if cut.step is not None:
            raise TypeError("a slice cannot have a step")
        start, stop = 0 if cut.start is None else self._bound(cut.start), self.shape[0]
        if cut.stop is not None:
            stop = smaller(self._bound(cut.stop), stop)
        if current().module.is_checked:
            require((start >= 0) & (stop >= 0), IndexError, f"{current().module.place}: a slice has a negative bound")
        return ArrayValue(self.dtype, self._advanced(start), (larger(stop - start, 0), *self.shape[1:]), self.strides)


def smaller(first: Size, second: Size) -> Size:
    """`min` of two numbers."""
    is_second = second < first
    return select(is_second, second, first) if isinstance(is_second, Scalar) else min(first, second)


def larger(first: Size, second: Size) -> Size:
    """`max` of two numbers."""
    is_second = second > first
    return select(is_second, second, first) if isinstance(is_second, Scalar) else max(first, second)


def _product(sizes: Sequence[Size]) -> Size:
    return math.prod(sizes[1:], start=sizes[0]) if sizes else 1


def _step(base: Pointer, unit: str, count: Size, *, is_inside: bool) -> Pointer:
    if isinstance(count, int) and not count:
        return base
    flag = "inbounds " if is_inside else ""
    return base.held_in([emit(f"getelementptr {flag}{unit}, ptr {base.register}, i64 {integer(count).register}")])


def _check(start: Size, size: Size, count: int) -> None:
    module = current().module
    if module.is_checked:
        require((start >= 0) & (start <= size - count), IndexError, f"{module.place}: an index is out of bounds")


def array_value(array: object) -> ArrayValue:
    """An array that a kernel was given or has made. A NumPy array is a constant, and is copied into the code."""
    if isinstance(array, ArrayValue):
        return array
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected an array, got {array!r}")
    module, kind = current().module, llvm_type_of(_BYTE if array.dtype == BOOL else array.dtype)
    items = ", ".join(f"{kind} {literal(item, _BYTE if array.dtype == BOOL else array.dtype)}" for item in array.flat)
    name = module.name("@table")
    module.declare(f"{name} = private unnamed_addr constant [{array.size} x {kind}] [{items}]")
    return ArrayValue(array.dtype, Pointer(name), array.shape)


def allocate(shape: Size | tuple[Size, ...], dtype: DTypeLike = float, *, zeroed: bool = False) -> ArrayValue:
    """`np.empty` or `np.zeros`. The memory is freed when this place allocates again, or its task or kernel ends."""
    function, element, shape = current(), np.dtype(dtype), shape if isinstance(shape, tuple) else (shape,)
    slot, items = function.on_stack("ptr", "null"), integer(_product(shape))
    function.allocations.append(slot)
    _free(slot)
    perform(f"store ptr null, ptr {slot}")
    fits = math.prod((scalar(size, FLOAT64) for size in shape), start=scalar(1.0)) < _MOST_ITEMS  # Floats do not wrap.
    count = select(functools.reduce(operator.and_, (size >= 0 for size in shape), fits), items, _MOST_ITEMS).typed
    if zeroed:
        data = emit_call("noalias ptr", "PyMem_RawCalloc", count, integer(element.itemsize).typed)
    else:
        data = emit_call("noalias ptr", "PyMem_RawMalloc", (Scalar(INT64, count[1]) * element.itemsize).typed)
    perform(f"store ptr {data}, ptr {slot}")
    require(Scalar(BOOL, emit(f"icmp ne ptr {data}, null")), MemoryError, "a kernel could not get its working memory")
    return ArrayValue(element, Pointer(data, len(function.allocations)), shape)


def free_allocations() -> None:
    """Free all that the current function has allocated."""
    for slot in current().allocations:
        _free(slot)


def _free(slot: str) -> None:
    emit_call("void", "PyMem_RawFree", ("ptr", emit(f"load ptr, ptr {slot}")))


def stack_array(count: int, dtype: DTypeLike) -> NDArray[np.generic]:
    """An uninitialised array of a constant size in the stack frame, aligned to a cache line."""
    element = np.dtype(dtype)
    slot = current().on_stack(f"[{operator.index(count) * element.itemsize} x i8]")
    return cast(NDArray[np.generic], ArrayValue(element, Pointer(slot), (count,)))
