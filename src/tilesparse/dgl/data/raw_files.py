"""Readers of the kinds of file that datasets come in. None runs code from a file, and each checks its indices."""

import collections
import gzip
import pickle
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.graphs import DGLGraph

if TYPE_CHECKING:
    from scipy.sparse import csc_matrix, csr_matrix

# What a missing, damaged or unexpected file raises in some reader.
_FAULTS = (AttributeError, DGLError, EOFError, LookupError, OSError, OverflowError, TypeError, ValueError)
_PARSER_FAULTS = (pickle.UnpicklingError, zipfile.BadZipFile, zlib.error)


@contextmanager
def reading(name: str, place: FilePath) -> Iterator[None]:
    """Report the block's errors as faults of a dataset's files."""
    try:
        yield
    except MemoryError:  # A job that cannot fit is a `ValueError` too.
        raise
    except _FAULTS + _PARSER_FAULTS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DGLError(f"cannot read {name} from {place}: {cause}") from error


def loadtxt(path: FilePath, delimiter: str | None, dtype: DTypeLike | None = None) -> np.ndarray:
    """A table without a header, always with two axes. By default it is of int64 if it can be, and else of float64."""

    def read(as_type: DTypeLike) -> np.ndarray:
        with (gzip.open if Path(path).suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            try:
                return np.loadtxt(filter(str.strip, lines), as_type, comments=None, delimiter=delimiter, ndmin=2)
            except ValueError as error:
                raise ValueError(f"{Path(path).name} must hold numbers, separated by {delimiter!r}: {error}") from None

    # Older NumPy only warns when it drops a fraction.
    with warnings.catch_warnings(action="error", category=DeprecationWarning):
        try:
            return read(np.int64 if dtype is None else dtype)
        except (DeprecationWarning, ValueError):
            if dtype is not None:
                raise
    return read(np.float64)


def read_rows(path: Path, separator: str | None = "\t") -> list[list[str]]:
    """The fields of each line that is not blank."""
    with path.open(encoding="utf-8-sig") as lines:
        return [stripped.split(separator) for line in lines if (stripped := line.strip())]


def read_adjacency(path: Path) -> DGLGraph:
    """A graph from the square matrix in a file of `scipy.sparse.save_npz`, with its edges in the stored order."""
    matrix = ts.load(path)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{path.name} must hold a square matrix, got shape {matrix.shape}")
    src, dst = matrix.coo()
    return graph((src, dst), num_nodes=matrix.shape[0])


def compressed_rows(arrays: Mapping[str, np.ndarray], prefix: str) -> "csr_matrix[np.float64]":
    """The matrix whose parts are `PREFIX_data`, `PREFIX_indices`, `PREFIX_indptr` and `PREFIX_shape`."""
    from scipy.sparse import csr_matrix

    data, indices, pointers, shape = (arrays[f"{prefix}_{part}"] for part in ("data", "indices", "indptr", "shape"))
    matrix = csr_matrix((data, indices, pointers), tuple(shape))
    check_compressed(matrix)
    return matrix


def check_compressed(matrix: "csr_matrix[np.float64] | csc_matrix[np.float64]") -> None:
    """SciPy's kernels trust the pointers, and its own check skips them if the last is 0."""
    matrix.check_format()
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("the pointers of a compressed matrix must not fall")


def read_pickle(path: Path) -> object:
    """A pickle of Python's plain values, arrays of numbers and SciPy's `csr_matrix`. Anything else is refused."""
    with path.open("rb") as stream:
        return _Unpickler(stream, encoding="latin1").load()


def _empty_array(*_: object) -> np.ndarray:
    """The pickle then gives it a shape, a type and contents."""
    return np.empty(0)


def _number_type(code: str, *_: object) -> np.dtype[np.generic]:
    """With a type of objects, a pickle's bytes would be taken as addresses."""
    dtype: np.dtype[np.generic] = np.dtype(code, copy=True)
    if dtype.kind not in "biufc":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, and may hold only numbers")
    return dtype


def _from_buffer(buffer: bytes, dtype: np.dtype[np.generic], shape: tuple[int, ...], order: str) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order="F" if order == "F" else "C").copy()


class _Unpickler(pickle.Unpickler):
    """Names alone decide, since their modules have moved over the years. Nothing that a file names is imported."""

    def find_class(self, module: str, name: str) -> object:
        if name == "csr_matrix":
            from scipy.sparse import csr_matrix

            return csr_matrix
        allowed = {
            "ndarray": _empty_array,
            "_reconstruct": _empty_array,
            "_frombuffer": _from_buffer,
            "dtype": _number_type,
            "scalar": lambda dtype, buffer: np.frombuffer(_as_bytes(buffer), dtype)[0],
            "defaultdict": collections.defaultdict,
            "list": list,
            "object": object,
            "encode": lambda text, _: _as_bytes(text),
            "_reconstructor": lambda cls, *_: object.__new__(cls),
        }
        if name not in allowed:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and may hold only arrays and plain values")
        return allowed[name]


def _as_bytes(value: str | bytes) -> bytes:
    """Python 2's bytes, and those in pickles for it, come as text."""
    return value.encode("latin1") if isinstance(value, str) else value
