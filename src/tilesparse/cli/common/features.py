"""The dense operand of `tilesparse run`, and the type in which the product is taken."""

import tokenize
from pathlib import Path
from typing import Any

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.cli.common.options import Dtype
from tilesparse.cli.harness.operands import rounded
from tilesparse.formats.csr import Array

_COMPLEX_OF = {Dtype.float32: "complex64", Dtype.float64: "complex128"}


def read_features(path: Path) -> Array:
    """Map a `.npy` file of numbers, so that a wrong one is refused before anything large is read."""
    with path.open("rb") as stream:
        if stream.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            raise ValueError(f"{path}: this is not a .npy file; save the features as one array with numpy.save")
    try:
        features = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, TypeError, SyntaxError, OverflowError, tokenize.TokenError) as error:
        raise ValueError(f"{path}: this .npy file is cut short, damaged or not of plain numbers ({error})") from None
    if extra := path.stat().st_size - features.offset - features.nbytes:
        raise ValueError(f"{path}: {extra:,} bytes follow the array of shape {features.shape}; save it alone")
    if features.dtype.kind not in "biufc" or features.dtype.char in "gG":
        raise ValueError(f"{path}: expected integers, or floats of up to 64 bits, got {features.dtype}")
    if features.ndim == 0:
        raise ValueError(f"{path}: expected a row for each column of the matrix, got a single number")
    return np.asarray(features)


def product_type(matrices: list[SparseMatrix], others: list[np.dtype[Any]], asked: Dtype | None, framework: str) -> str:
    """The type asked for, or else what the matrices and the other types promote to. Patterns alone give float32."""
    types = [*others, *(matrix.values.dtype for matrix in matrices if not matrix.is_pattern)] or [np.float32]
    natural = np.result_type(*types)
    if natural.kind == "c":
        if framework != "numpy":
            raise ValueError("a complex product needs --framework numpy")
        if asked is not None and asked not in _COMPLEX_OF:
            raise ValueError(f"a complex product takes --dtype float32 or float64 for its parts, not {asked}")
        return natural.name if asked is None else _COMPLEX_OF[asked]
    if asked is not None:
        return asked.value
    if natural.kind == "f":
        return natural.name
    if framework == "numpy":
        return "uint64" if natural == np.uint64 else "int64"
    return np.promote_types(natural, np.float32).name


def convert(array: Array, dtype: str, what: str) -> Array:
    """Round to `dtype`, but never a finite number to an infinity."""
    converted = rounded(array, dtype)
    if converted is not array and np.count_nonzero(np.isinf(converted)) > np.count_nonzero(np.isinf(array)):
        raise ValueError(f"{what} include numbers too large for {dtype}; choose a wider --dtype")
    return converted
