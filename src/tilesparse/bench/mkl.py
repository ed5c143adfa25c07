"""MKL's inspector-executor SpMM, called through ctypes on the library in the `mkl` wheel."""

import ctypes
import functools
import importlib.metadata
import os
import weakref
from ctypes import byref, c_double, c_float, c_void_p

import numpy as np

from tilesparse.bench.operands import Array, aligned_empty

# The values of the enumerations in mkl_spblas.h.
_ZERO_BASED = 0
_NOT_TRANSPOSED = 10
_GENERAL, _LOWER, _NON_UNIT = 20, 40, 50
_MEMORY_AGGRESSIVE = 81
_ROW_MAJOR = 101
_EXPECTED_CALLS = 1_000_000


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
    """A CSR matrix with 32-bit indices that MKL has optimised for row-major operands of one width."""

    def __init__(self, indptr: Array, indices: Array, values: Array, cols: int, width: int) -> None:
        mkl = library()
        single = values.dtype == np.float32
        letter = "s" if single else "d"
        self._scalar = c_float if single else c_double
        self._multiply = getattr(mkl, f"mkl_sparse_{letter}_mm")
        self._arrays = (indptr, indptr[1:], indices, values)  # MKL reads these in place.
        self._rows = len(indptr) - 1
        self._handle = c_void_p()
        self._description = _Description(_GENERAL, _LOWER, _NON_UNIT)

        create = getattr(mkl, f"mkl_sparse_{letter}_create_csr")
        _expect(create(byref(self._handle), _ZERO_BASED, self._rows, cols, *map(_address, self._arrays)))
        weakref.finalize(self, mkl.mkl_sparse_destroy, self._handle)
        hint = (_NOT_TRANSPOSED, self._description, _ROW_MAJOR, width, _EXPECTED_CALLS)
        _expect(mkl.mkl_sparse_set_mm_hint(self._handle, *hint))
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


def _address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


def _expect(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"MKL returned sparse status {status}")
