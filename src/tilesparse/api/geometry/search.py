"""Searches for the points that are near each of some queries."""

import math
from typing import Literal, get_args

import numpy as np

from tilesparse.api.checks.arguments import check_choice, check_count, check_number
from tilesparse.api.geometry.points import Points, pointers_of
from tilesparse.api.matrix.conversion import assemble
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.api.messages.sddmm import sddmm
from tilesparse.api.types import Ids
from tilesparse.formats.clouds import Clouds, Neighbourhood
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.limits import MAX_DIMENSION, check_fits

Metric = Literal["euclidean", "cosine"]


@untraced
def knn(
    points: Tensor,
    queries: Tensor,
    k: int,
    *,
    indptr: Ids | None = None,
    query_indptr: Ids | None = None,
    metric: Metric = "euclidean",
    exclude_self: bool = False,
    distances: bool = False,
) -> SparseMatrix:
    """Find each query's `k` nearest points.

    Parameters
    ----------
    points : array or tensor of shape (n, dims)
    queries : array or tensor of shape (m, dims)
        Pass `points` again for their k-nearest-neighbour graph.
    k : int
        A query whose cloud has fewer points gets all of them.
    indptr : list, array or tensor of integers, of shape (clouds + 1,), optional
        Makes a batch, in which cloud `c` is `points[indptr[c]:indptr[c + 1]]`. A query sees only its own cloud.
    query_indptr : list, array or tensor of integers, of shape (clouds + 1,), optional
        The same for the queries. By default it is `indptr`.
    metric : {"euclidean", "cosine"}
        The cosine distance is 1 minus the cosine of the angle between two points.
    exclude_self : bool
        Query `i` passes over point `i`, though not over other points at the same place.
    distances : bool
        Give the distances as the matrix's values, with gradients to the points and the queries.

    Returns
    -------
    SparseMatrix of shape (m, n)
        Row `i` has the neighbours of query `i`, nearest first. A tie goes to the lowest id.

    Raises
    ------
    ValueError
        If a coordinate is NaN or infinite, or so large that a squared distance could overflow. Under the cosine
        metric, also if a point is zero.

    Examples
    --------
    >>> points = np.array([[0.0, 0.0], [3.0, 4.0], [0.0, 1.0]])
    >>> A = ts.knn(points, points, 1, exclude_self=True)
    >>> A.coo()[1]
    array([2, 2, 0])
    >>> ts.knn(points, np.array([[3.0, 0.0]]), 2, distances=True).values.round(2)
    array([3.  , 3.16])
    """
    most = check_count(k, "k", 0)
    return _search(points, queries, most, math.inf, indptr, query_indptr, metric, exclude_self, distances)


@untraced
def radius(
    points: Tensor,
    queries: Tensor,
    r: float,
    *,
    max_neighbors: int | None = None,
    indptr: Ids | None = None,
    query_indptr: Ids | None = None,
    metric: Metric = "euclidean",
    exclude_self: bool = False,
    distances: bool = False,
) -> SparseMatrix:
    """Find the points that are closer than `r` to each query.

    Parameters
    ----------
    points : array or tensor of shape (n, dims)
    queries : array or tensor of shape (m, dims)
    r : float
        A point at exactly this distance is left out.
    max_neighbors : int, optional
        Keep only so many for each query: the nearest.
    indptr, query_indptr, metric, exclude_self, distances
        As for `knn`.

    Returns
    -------
    SparseMatrix of shape (m, n)
        Row `i` has the neighbours of query `i`, nearest first. A tie goes to the lowest id.

    Raises
    ------
    ValueError
        As for `knn`.

    Examples
    --------
    >>> points = np.array([[0.0], [1.0], [3.0]])
    >>> ts.radius(points, points, 2.5, exclude_self=True, distances=True).to_dense()
    array([[0., 1., 0.],
           [1., 0., 2.],
           [0., 2., 0.]])
    """
    reach = check_number(r, "r")
    if not (isinstance(reach, int | float) and reach >= 0):
        raise ValueError(f"r must be a real number of at least 0, got {r!r}")
    most = MAX_DIMENSION if max_neighbors is None else check_count(max_neighbors, "max_neighbors", 0)
    return _search(points, queries, most, float(reach), indptr, query_indptr, metric, exclude_self, distances)


def _search(
    points: Tensor,
    queries: Tensor,
    most: int,
    reach: float,
    indptr: Ids | None,
    query_indptr: Ids | None,
    metric: Metric,
    exclude_self: bool,
    distances: bool,
) -> SparseMatrix:
    """Under the cosine metric it searches the unit sphere, where a squared distance is twice the cosine distance."""
    check_choice(metric, "metric", get_args(Metric))
    check_choice(exclude_self, "exclude_self", (False, True))
    check_choice(distances, "distances", (False, True))
    call = Points({"points": points} if queries is points else {"points": points, "queries": queries})
    framework, arrays = call.precision.framework, call.arrays
    shape = rows, cols = arrays.get("queries", arrays["points"]).shape[0], arrays["points"].shape[0]
    pointers, query_pointers = _batches(indptr, query_indptr, shape)
    sizes = np.diff(pointers)
    most = min(most, int(sizes.max(initial=0)))
    if reach == math.inf:
        check_fits(4 * int(np.minimum(sizes, most) @ np.diff(query_pointers)), "the neighbours")

    found: tuple[Tensor, Tensor] = np.zeros(rows + 1, np.int64), np.zeros(0, np.int32)
    if rows and cols:
        checked = [call.bounded(array, name)[0] for name, array in arrays.items()]
        if metric == "cosine":
            arrays = {name: _directions(framework, array, name) for name, array in arrays.items()}
            checked = [call.on.fetch(framework.detached(array)) for array in arrays.values()]
        if most and reach:
            bound = _rounded(2 * reach if metric == "cosine" else reach * reach, call.dtype)
            clouds = Clouds(checked[0], pointers), Clouds(checked[-1], query_pointers)
            found = call.on.geometry.search(*clouds, Neighbourhood(most, bound, bool(exclude_self)))
    fetch = call.spec.executor(can_be_forced=False).fetch
    matrix = wrap(assemble(shape, Compressed.of(fetch(found[0]), fetch(found[1]), cols), None, call.spec))
    if not distances:
        return matrix
    gaps = sddmm(matrix, arrays.get("queries", arrays["points"]), arrays["points"], op="sub")
    squares = framework.ops.row_sums(gaps * gaps)
    values = squares / 2 if metric == "cosine" else _root(framework, squares)
    return matrix.with_values(call.precision.result(values, (matrix.nnz,)))


def _batches(indptr: Ids | None, query_indptr: Ids | None, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The pointers of the points and of the queries."""
    pointers = pointers_of(indptr, "indptr", shape[1], "points")
    given = indptr if query_indptr is None else query_indptr
    if given is indptr and shape[0] == shape[1]:
        return pointers, pointers
    query_pointers = pointers_of(given, "query_indptr", shape[0], "queries")
    if len(query_pointers) != len(pointers):
        raise ValueError(f"query_indptr must have {len(pointers):,} items, as indptr has, got {len(query_pointers):,}")
    return pointers, query_pointers


def _rounded(bound: float, dtype: np.dtype[np.floating]) -> float:
    """A bound in the points' type. It stays above 0, so that it admits a point at the query's own place."""
    limits = np.finfo(dtype)
    return math.inf if bound > float(limits.max) else max(float(dtype.type(bound)), float(limits.tiny))


def _directions(framework: Framework, points: Tensor, name: str) -> Tensor:
    squares = framework.ops.row_sums(points * points)
    if (squares == 0).any():
        row = int(framework.to_numpy(squares).argmin())
        raise ValueError(f"the cosine metric needs {name} of non-zero length, but that of {name}[{row}] is 0")
    return points / framework.xp.sqrt(squares).reshape(-1, 1)


def _root(framework: Framework, squares: Tensor) -> Tensor:
    """The square root, with a gradient of 0 at 0."""
    where, is_positive = framework.xp.where, squares > 0
    return where(is_positive, framework.xp.sqrt(where(is_positive, squares, 1.0)), 0.0)
