"""The border between Python and a kernel: machine code reads the arguments straight from their objects.

It relies on the layouts that C extensions compile in, which NumPy 1 and 2 share: `PyArrayObject_fields`, the start of
`PyArray_Descr`, and a tuple's size and items. Doing the same in Python would take longer than a small product does.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from tilesparse.runtime.generator.arrays import ArrayValue, free_allocations, stack_array
from tilesparse.runtime.generator.builder import Module, current, emit, emit_call, end_block, enter, fork, writing
from tilesparse.runtime.generator.control import rebuilt
from tilesparse.runtime.generator.native import address_of, array_at, c_call, c_int, go_to_failure, pointer_to
from tilesparse.runtime.generator.statements import inline
from tilesparse.runtime.generator.values import BOOL, FLOAT64, INT64, Scalar, integer, llvm_type_of, scalar, type_of

MOST_ARGUMENTS = 256  # counting each tuple and all that it holds

# Byte offsets. Every object's header ends with its type.
_HEADER, _TUPLE_ITEMS = object.__basicsize__, tuple.__basicsize__
_TYPE, _TUPLE_SIZE = _HEADER - 8, _HEADER
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DESCRIPTOR, _FLAGS = range(_HEADER, _HEADER + 56, 8)
_TYPE_LETTERS = _HEADER + 8  # in a descriptor: its kind, its type's letter and its byte order
_C_CONTIGUOUS = 1  # in an array's flags
_TUPLE_SUBCLASS = 1 << 26  # in a type's flags
_ONE_ARGUMENT = 8  # `METH_O`


def _word(address: int, dtype: type[np.integer] = np.int64) -> int:
    return cast(int, array_at(address, 1, dtype)[0])


@inline
def signature_of(owner: int, arguments: int) -> int:
    """A `bytes` that is the same for two tuples of arguments if one kernel serves both. It is empty for too many.

    The first item of `owner` is `np.ndarray`.
    """
    array_type = _word(owner + _TUPLE_ITEMS)
    pending, words = stack_array(MOST_ARGUMENTS, np.int64), stack_array(2 * MOST_ARGUMENTS, np.int64)
    pending[0], done, found = arguments, 0, 1
    while done < found:
        item = pending[done]
        kind, detail = _word(item + _TYPE), 0
        if kind == array_type or c_int(c_call("PyType_IsSubtype", kind, array_type)):
            letters = _word(_word(item + _DESCRIPTOR) + _TYPE_LETTERS, np.uint32) & 0xFFFFFF
            detail = letters << 8 | _word(item + _NDIM, np.int32) << 1 | _word(item + _FLAGS, np.int32) & _C_CONTIGUOUS
        elif c_call("PyType_GetFlags", kind) & _TUPLE_SUBCLASS:
            detail = _word(item + _TUPLE_SIZE)
            if found + detail > MOST_ARGUMENTS:
                done = 0
                break
            for member in array_at(item + _TUPLE_ITEMS, detail):
                pending[found], found = member, found + 1
        words[2 * done], words[2 * done + 1], done = kind, detail, done + 1
    return c_call("PyBytes_FromStringAndSize", address_of(words), 16 * done)


def _unpacked(address: int, example: object) -> object:
    """Read the object at an address, which has the same signature as `example`."""
    if example is None:
        return None
    if isinstance(example, tuple):
        members = array_at(address + _TUPLE_ITEMS, len(example))
        return rebuilt(example, [_unpacked(members[k], each) for k, each in enumerate(example)])
    if isinstance(example, np.ndarray):
        llvm_type_of(example.dtype)  # It refuses the types that no kernel can use.
        sizes, steps = (array_at(_word(address + field), example.ndim) for field in (_SHAPE, _STRIDES))
        strides = None if example.flags.c_contiguous else [steps[k] for k in range(example.ndim)]
        shape = [sizes[k] for k in range(example.ndim)]
        return ArrayValue(example.dtype, pointer_to(_word(address + _DATA)), shape, strides)
    dtype = type_of(example)
    if dtype == BOOL:
        return c_int(c_call("PyObject_IsTrue", address)) != 0
    if dtype == INT64:
        return c_call("PyLong_AsLongLong", address)
    return Scalar(FLOAT64, emit_call("double", "PyFloat_AsDouble", integer(address).typed)).astype(dtype)


def _packed(result: object) -> int:
    """A new reference to a Python object for None, a number, or a tuple of those."""
    letters, arguments = _building_format(result)
    module = current().module
    module.declare("declare i64 @Py_BuildValue(ptr, ...)")
    listed = ", ".join(map(" ".join, [("ptr", module.c_string(letters)), *arguments]))
    return cast(int, Scalar(INT64, emit(f"call i64 (ptr, ...) @Py_BuildValue({listed})")))


def _building_format(result: object) -> tuple[str, list[tuple[str, str]]]:
    if result is None:
        return "z", [("ptr", "null")]
    if isinstance(result, tuple):
        letters, arguments = zip(*map(_building_format, result), strict=True)
        return f"({''.join(letters)})", [argument for each in arguments for argument in each]
    dtype = type_of(result)
    if dtype == BOOL:
        return "N", [integer(c_call("PyBool_FromLong", cast(int, result))).typed]
    return ("L", [integer(result).typed]) if dtype == INT64 else ("d", [scalar(result, FLOAT64).typed])


def define_entry(module: Module, name: str, example: Sequence[object], body: Callable[..., object]) -> None:
    """Write a function that takes a tuple like `example`, and calls `body` on its members with the GIL released."""
    with writing(module, f"i64 @{name}(i64 %owner, i64 %arguments)"):
        arguments = cast(tuple[object, ...], _unpacked(cast(int, Scalar(INT64, "%arguments")), tuple(example)))
        fits, overflows = fork(scalar(c_call("PyErr_Occurred") == 0).register, is_likely=True)
        enter(overflows)
        end_block("ret i64 0")
        enter(fits)
        thread = c_call("PyEval_SaveThread")
        result = body(*arguments)
        if current().block is not None:
            free_allocations()
            c_call("PyEval_RestoreThread", thread)
            end_block(f"ret i64 {integer(_packed(result)).register}")
        if (failure := go_to_failure()) is not None:
            free_allocations()
            c_call("PyEval_RestoreThread", thread)
            record = array_at(cast(int, failure), 2)
            c_call("PyErr_SetString", _word(record[0]), record[1])
            end_block("ret i64 0")


class _Method(ctypes.Structure):
    """Python's `PyMethodDef`."""

    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(_Method), ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def builtin_function(name: str, address: int, *held: object) -> Callable[[tuple[object, ...]], object]:
    """A Python function of one argument for the C function `(owner, argument)`. It is quicker to call than ctypes.

    `owner` is a tuple that begins with `held`, which lives as long as the result does.
    """
    method = _Method(name.encode(), address, _ONE_ARGUMENT, None)
    return cast(Callable[[tuple[object, ...]], object], _new_function(method, (*held, method), None))
