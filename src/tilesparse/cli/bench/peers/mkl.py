"""MKL's inspector-executor products, called through ctypes on the library in the `mkl` wheel."""

import ctypes
import functools
import importlib.metadata
import os
import weakref
from collections.abc import Callable
from ctypes import POINTER, byref, c_double, c_float, c_int, c_void_p

import numpy as np

from tilesparse.cli.harness.operands import aligned_empty
from tilesparse.formats.csr import Array

# The values of the enumerations in mkl_spblas.h.
_ZERO_BASED = 0
_NOT_TRANSPOSED = 10
_GENERAL, _LOWER, _NON_UNIT = 20, 40, 50
_MEMORY_AGGRESSIVE = 81
_ROW_MAJOR = 101
_EXPECTED_CALLS = 1_000_000

_Scalar = type[c_float] | type[c_double]


class _Description(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diag", ctypes.c_int))


@functools.cache
def library() -> ctypes.CDLL:
    """Load MKL, after PyTorch if that is to be loaded at all. Raises ImportError or OSError without it."""
    found = [file for file in importlib.metadata.files("mkl") or () if file.name.startswith("libmkl_rt.so")]
    if not found:
        raise ImportError("the mkl package has no libmkl_rt")
    # On GNU OpenMP, MKL shares PyTorch's threads. Intel's would spin for 200 ms after each call, on the cores that
    # the next contender needs.
    os.environ["MKL_THREADING_LAYER"] = "GNU"
    os.environ["MKL_INTERFACE_LAYER"] = "LP64"
    ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(found[0].locate()))


class MklMatrix:
    """A CSR matrix with 32-bit indices. With a `width`, MKL has optimised it for row-major operands that wide."""

    def __init__(self, indptr: Array, indices: Array, values: Array, cols: int, width: int | None = None) -> None:
        mkl = library()
        self._letter = "s" if values.dtype == np.float32 else "d"
        self._scalar: _Scalar = c_float if values.dtype == np.float32 else c_double
        self._multiply, self._multiply_vector = self._typed("mm"), self._typed("mv")
        self._arrays = (indptr, indptr[1:], indices, values)  # MKL reads these in place.
        self._rows = len(indptr) - 1
        self._handle = c_void_p()
        self._description = _Description(_GENERAL, _LOWER, _NON_UNIT)

        create = self._typed("create_csr")
        _expect(create(byref(self._handle), _ZERO_BASED, self._rows, cols, *map(_address, self._arrays)))
        weakref.finalize(self, mkl.mkl_sparse_destroy, self._handle)
        if width is not None:
            hint = self._handle, _NOT_TRANSPOSED, self._description
            if width == 1:
                _expect(mkl.mkl_sparse_set_mv_hint(*hint, _EXPECTED_CALLS))
            else:
                _expect(mkl.mkl_sparse_set_mm_hint(*hint, _ROW_MAJOR, width, _EXPECTED_CALLS))
            _expect(mkl.mkl_sparse_set_memory_hint(self._handle, _MEMORY_AGGRESSIVE))
            _expect(mkl.mkl_sparse_optimize(self._handle))

    def times(self, operand: Array) -> Array:
        """The product with a contiguous operand of the matrix's type."""
        width = operand.shape[1]
        result = aligned_empty((self._rows, width), operand.dtype)
        left = (_NOT_TRANSPOSED, self._scalar(1), self._handle, self._description)
        right = (_ROW_MAJOR, _address(operand), width, width)
        _expect(self._multiply(*left, *right, self._scalar(0), _address(result), width))
        return result

    def times_vector(self, x: Array) -> Array:
        """The same for a vector."""
        result = np.empty(self._rows, x.dtype)
        left = (_NOT_TRANSPOSED, self._scalar(1), self._handle, self._description)
        _expect(self._multiply_vector(*left, _address(x), self._scalar(0), _address(result)))
        return result

    def times_sparse(self, other: "MklMatrix") -> "MklProduct":
        """The product with sorted rows, which stays in MKL's memory."""
        product = MklProduct(self._typed("export_csr"), self._scalar)
        _expect(library().mkl_sparse_spmm(_NOT_TRANSPOSED, self._handle, other._handle, byref(product.handle)))
        _expect(library().mkl_sparse_order(product.handle))
        return product

    def _typed(self, name: str) -> Callable[..., int]:
        function: Callable[..., int] = getattr(library(), f"mkl_sparse_{self._letter}_{name}")
        return function


class MklProduct:
    """A matrix that MKL made."""

    def __init__(self, export: Callable[..., int], scalar: _Scalar) -> None:
        self.handle, self._export, self._scalar = c_void_p(), export, scalar
        weakref.finalize(self, library().mkl_sparse_destroy, self.handle)

    def arrays(self) -> tuple[Array, ...]:
        """Copies of its pointers, columns and values."""
        base, rows, cols = c_int(), c_int(), c_int()
        starts, ends, indices, values = (POINTER(kind)() for kind in (c_int, c_int, c_int, self._scalar))
        _expect(self._export(self.handle, *map(byref, (base, rows, cols, starts, ends, indices, values))))
        indptr = np.append(0, np.ctypeslib.as_array(ends, (rows.value,)))
        return indptr, *(np.ctypeslib.as_array(each, (indptr[-1],)).copy() for each in (indices, values))


def _address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


def _expect(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"MKL returned sparse status {status}")
