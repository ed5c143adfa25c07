"""cuSPARSE's SpMM and SpMV, called directly: PyTorch and CuPy neither choose an algorithm nor preprocess."""

from __future__ import annotations

import ctypes
import functools
from ctypes import byref, c_int64, c_size_t, c_void_p
from typing import TYPE_CHECKING

from tilesparse.cli.bench.peers import Call, Forms
from tilesparse.cli.bench.problem import Problem

if TYPE_CHECKING:
    from torch import Tensor

# The numbers of cusparse.h and library_types.h.
_ALGORITHMS = {"SpMM": {"default": 0, "ALG1": 4, "ALG2": 6, "ALG3": 12}, "SpMV": {"default": 0, "ALG1": 2, "ALG2": 3}}
_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}
_INDICES = {4: 2, 8: 3}  # by their size
_UNTRANSPOSED, _FROM_ZERO, _BY_ROWS = 0, 0, 2


@functools.cache
def library() -> ctypes.CDLL:
    """The one that PyTorch has loaded. Its name is the same under CUDA 12 and 13."""
    return ctypes.CDLL("libcusparse.so.12")


def version() -> str:
    parts = [ctypes.c_int() for _ in range(3)]
    for kind, part in enumerate(parts):
        _call("GetProperty", kind, byref(part))
    return ".".join(str(part.value) for part in parts)


def forms(problem: Problem, x: Tensor) -> Forms:
    """One for each algorithm of CSR, on the default stream. They write to one result, and sum half types in float32."""
    import torch

    indptr, indices = (torch.from_numpy(each).to(x.device) for each in (problem.indptr, problem.indices))
    arrays = indptr, indices, torch.from_numpy(problem.values).to(x.device).to(x.dtype)
    y, product = x.new_empty(problem.shape[0], *x.shape[1:]), "SpMM" if x.ndim == 2 else "SpMV"

    def form(algorithm: int) -> Call:
        prepared = functools.cache(lambda: _prepare(problem, arrays, x, y, product, algorithm))
        return lambda: prepared()()  # The first call prepares, so that one that is not supported is merely dropped.

    return {name: form(algorithm) for name, algorithm in _ALGORITHMS[product].items()}


def _prepare(problem: Problem, arrays: tuple[Tensor, ...], x: Tensor, y: Tensor, product: str, algorithm: int) -> Call:
    import torch

    element, number = _TYPES[problem.dtype], ctypes.c_double if problem.dtype == "float64" else ctypes.c_float
    sizes, index_types = (
        map(c_int64, (*problem.shape, len(arrays[1]))),
        (_INDICES[each.itemsize] for each in arrays[:2]),
    )
    matrix = _made("CreateCsr", *sizes, *map(_address, arrays), *index_types, _FROM_ZERO, element)
    dense = [
        _made("CreateDnMat", *map(c_int64, (*each.shape, each.shape[1])), _address(each), element, _BY_ROWS)
        if product == "SpMM"
        else _made("CreateDnVec", c_int64(len(each)), _address(each), element)
        for each in (x, y)
    ]
    sum_type, needed = _TYPES["float64" if problem.dtype == "float64" else "float32"], c_size_t()
    operations = [_UNTRANSPOSED] * x.ndim
    args = (
        _made("Create"),
        *operations,
        byref(number(1)),
        matrix,
        dense[0],
        byref(number(0)),
        dense[1],
        sum_type,
        algorithm,
    )
    _call(f"{product}_bufferSize", *args, byref(needed))
    y.fill_(torch.nan)  # or the last algorithm's result would pass for this one's
    buffer = x.new_empty(max(needed.value, 1), dtype=torch.uint8)
    _call(f"{product}_preprocess", *args, _address(buffer))

    def multiply() -> Tensor:
        _call(product, *args, _address(buffer))
        return y

    return multiply


def _address(array: Tensor) -> c_void_p:
    return c_void_p(array.data_ptr())


def _made(constructor: str, *args: object) -> c_void_p:
    made = c_void_p()
    _call(constructor, byref(made), *args)
    return made


def _call(name: str, *args: object) -> None:
    if status := getattr(library(), f"cusparse{name}")(*args):
        raise RuntimeError(f"cusparse{name} failed with status {status}")
