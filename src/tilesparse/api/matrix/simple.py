"""Matrices from dense arrays and from diagonals."""

import math
from collections.abc import Sequence, Sized
from typing import cast

import numpy as np

from tilesparse.api.checks.arguments import check_count, check_shape, integer_vector, type_name_of
from tilesparse.api.matrix import arithmetic
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.matrix.values import gather_values, ids_for_live, nonzero_flags
from tilesparse.api.types import DType, Ids, Numbers
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, Values, current, derive, hold
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Indices, Structure
from tilesparse.runtime.limits import check_fits


@untraced
def from_dense(X: Tensor | Sequence[Sequence[complex]]) -> SparseMatrix:
    """Make a sparse matrix from the numbers of a dense one that are not 0.

    Parameters
    ----------
    X : list, array or tensor of shape (m, n)
        If it requires gradients or is a parameter, the values are live, in the cells that are not 0 now.

    Returns
    -------
    SparseMatrix
        In the framework and on the device of `X`, sorted by row and column.

    Examples
    --------
    >>> ts.from_dense([[0.0, 2.0], [3.0, 0.0]]).coo()
    CooArrays(row=array([0, 1]), col=array([1, 0]))
    """
    source = _held(X, "X")
    if (dense := current(source)).ndim != 2:
        raise ValueError(f"X must have two axes, got shape {tuple(dense.shape)}")
    (rows, cols), flags = check_shape(dense.shape), nonzero_flags(dense)
    places = np.flatnonzero(framework_of(flags).to_numpy(flags))
    indptr = places.searchsorted(np.arange(rows + 1) * cols)
    columns = (places - np.repeat(np.arange(rows) * cols, np.diff(indptr))).astype(np.int32)
    values = derive(_flat_values, source, ids_for_live(places, source))
    return _matrix((rows, cols), Compressed(Csr(indptr, columns, cols), None), values)


@untraced
def eye(m: int, n: int | None = None, k: int = 0, dtype: DType = "float64") -> SparseMatrix:
    """Make a matrix with ones on a diagonal.

    Parameters
    ----------
    m, n : int
        The shape, by default square.
    k : int
        The diagonal of the cells `(i, i + k)`.
    dtype : str, or a data type

    Returns
    -------
    SparseMatrix
        Of NumPy's arrays. `to` moves it to a device.

    Examples
    --------
    >>> ts.eye(2, 3, k=1).toarray()
    array([[0., 1., 0.],
           [0., 0., 1.]])
    """
    shape = check_shape((m, m if n is None else n))
    element, offset = type_name_of(dtype, "dtype"), check_count(k, "k", -(2**63))
    if element == "bfloat16":
        raise TypeError('NumPy has no bfloat16; write eye(m).to(device, framework="torch").astype("bfloat16")')
    row, col = _diagonal(shape, offset, "k")
    return _matrix(shape, (row, col), np.ones(len(row), element))


@untraced
def diags(
    diagonals: Numbers | Sequence[Numbers], offsets: int | Ids = 0, shape: Sequence[int] | None = None
) -> SparseMatrix:
    """Make a matrix from its diagonals, as `scipy.sparse.diags_array` does.

    Parameters
    ----------
    diagonals : vector, or a sequence of them
        One for each offset. One of length 1, or a number, fills its diagonal. Zeros are stored, and values may be live.
    offsets : int or sequence of int
        Distinct. Offset `k` is the diagonal of the cells `(i, i + k)`.
    shape : (int, int), optional
        By default, the square that the first diagonal fills.

    Returns
    -------
    SparseMatrix
        In the framework and on the device of the values, with each diagonal's entries after the previous one's.

    Examples
    --------
    >>> ts.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(3, 3)).toarray()
    array([[ 2., -1.,  0.],
           [-1.,  2., -1.],
           [ 0., -1.,  2.]])
    """
    is_one = not np.ndim(cast(int, offsets))
    steps = [check_count(offsets, "offsets", -(2**63))] if is_one else integer_vector(offsets, "offsets").tolist()
    if is_one and not (isinstance(diagonals, list | tuple) and len(diagonals) == 1):
        diagonals = [cast(Numbers, diagonals)]
    if not isinstance(diagonals, Sized):
        raise ValueError(f"diagonals must have an item for each of the offsets {steps}, got {diagonals!r}")
    sources = [_held(each, "diagonals", copy=True) for each in cast(Sequence[Numbers], diagonals)]
    if not steps or len(sources) != len(steps) or len(set(steps)) < len(steps):
        raise ValueError(f"each diagonal needs an offset of its own, got {len(sources)} diagonals and offsets {steps}")
    shapes = [tuple(current(each).shape) for each in sources]
    side = math.prod(shapes[0]) + abs(steps[0])
    size = check_shape((side, side) if shape is None else shape)
    cells, parts = [_diagonal(size, step, "offsets") for step in steps], []
    for source, given, (row, _), step in zip(sources, shapes, cells, steps, strict=True):
        if given not in ((), (1,)) and (len(given) > 1 or given[0] < len(row)):
            raise ValueError(f"the diagonal at offset {step} must have {len(row):,} numbers or 1, got shape {given}")
        parts.append(derive(_filled, source, len(row)))
    lead = max(range(len(parts)), key=lambda at: (isinstance(parts[at], Live), not isinstance(parts[at], np.ndarray)))
    row, col = cells[0] if len(cells) == 1 else map(np.concatenate, zip(*cells, strict=True))
    return _matrix(size, (row, col), derive(arithmetic.join, lead, *parts))


def _held(given: object, name: str, *, copy: bool = False) -> Values:
    framework = framework_of(given)
    array = framework.accept(given, name)
    type_name_of(array.dtype, f"the type of {name}")
    if framework.is_live(array):
        return hold(array, name)
    return framework.copy(array) if copy else array


def _flat_values(dense: Tensor, places: Tensor) -> Tensor:
    return gather_values(dense.reshape(-1), places)


def _filled(diagonal: Tensor, length: int) -> Tensor:
    flat = diagonal.reshape(-1)
    return flat[:length] if flat.shape[0] >= length else gather_values(flat, np.zeros(length, np.int32))


def _diagonal(shape: tuple[int, int], k: int, name: str) -> tuple[Array, Array]:
    """Its cells' rows and columns."""
    if not -shape[0] <= k <= shape[1]:
        raise ValueError(f"{name} must be from {-shape[0]:,} to {shape[1]:,} for the shape {shape}, got {k:,}")
    row, col = max(-k, 0), max(k, 0)
    length = min(shape[0] - row, shape[1] - col)
    check_fits(16 * length, f"a diagonal of {length:,} entries")
    return np.arange(row, row + length, dtype=np.int32), np.arange(col, col + length, dtype=np.int32)


def _matrix(shape: tuple[int, int], indices: Indices, values: Values) -> SparseMatrix:
    """From private arrays. Its accessors follow the values."""
    framework = framework_of(now := current(values))
    spec = IndexSpec(framework.NAME, "int64", framework.device_of(now))
    return SparseMatrix(Operand.of(Structure(shape, indices), values), spec)
