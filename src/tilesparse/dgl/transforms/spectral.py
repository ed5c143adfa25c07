"""Eigenvalues and singular vectors of a graph. They are found on the host in float64, and have no gradient."""

import itertools
import warnings
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from tilesparse.dgl.base import DGLError, DGLWarning
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.random import generator
from tilesparse.dgl.transforms.common import check_count
from tilesparse.dgl.transforms.host import Adjacency, Floats, float32_like

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

__all__ = ["lap_pe", "laplacian_lambda_max", "laplacian_pe", "svd_pe"]

_NODES_FOR_LAPACK = 200  # With no more, a dense decomposition is quicker than ARPACK's iteration.
_TOLERANCE = 1e-6  # of ARPACK's residuals, relative to eigenvalues that are near 1 or 2


def laplacian_lambda_max(g: DGLGraph) -> list[float]:
    """The largest eigenvalue of the symmetrically normalised Laplacian of each graph of a batch."""
    whole = Adjacency.of(g, "laplacian_lambda_max").normalized()
    node_counts, edge_counts = g.batch_num_nodes().tolist(), g.batch_num_edges().tolist()
    if (sum(node_counts), sum(edge_counts)) != (whole.size, len(whole.src)):
        raise DGLError("the batch's numbers of nodes and edges do not add up to the graph's")
    firsts, sizes = np.repeat([np.cumsum(node_counts) - node_counts, node_counts], edge_counts, axis=1)
    src, dst = whole.src - firsts, whole.dst - firsts
    if ((np.minimum(src, dst) < 0) | (np.maximum(src, dst) >= sizes)).any():
        raise DGLError("an edge leaves the nodes of its graph in the batch")
    spans = itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(edge_counts)]))
    return [
        _lambda_max(Adjacency(src[span], dst[span], whole.weights[span], size))
        for span, size in zip(spans, node_counts, strict=True)
    ]


def lap_pe(g: DGLGraph, k: int, padding: bool = False, return_eigval: bool = False) -> Tensor | tuple[Tensor, Tensor]:
    """The normalised Laplacian's eigenvectors of the `k` lowest eigenvalues after the first, with random signs.

    A graph of at most `k` nodes has too few. With `padding`, the other vectors are zeros and their eigenvalues NaN.
    """
    adjacency, k = Adjacency.of(g, "lap_pe").normalized(), check_count(k, "k")
    if k >= adjacency.size and not padding:
        raise DGLError(f"k must be below the {adjacency.size} nodes unless padding is true, got {k}")
    if adjacency.size <= _NODES_FOR_LAPACK:
        values, vectors = _lowest_dense(adjacency.dense(), k + 1)
    else:
        values, vectors = _lowest_by_component(adjacency.sparse(), k + 1)
    found = len(values[1:])
    encoding, eigenvalues = np.zeros((adjacency.size, k)), np.full(k, np.nan)
    encoding[:, :found], eigenvalues[:found] = vectors[:, 1:] * _signs(found), values[1:]
    return (float32_like(g, encoding), float32_like(g, eigenvalues)) if return_eigval else float32_like(g, encoding)


def laplacian_pe(
    g: DGLGraph, k: int, padding: bool = False, return_eigval: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """The older name of `lap_pe`."""
    warnings.warn("laplacian_pe is now called lap_pe", DGLWarning, 2)
    return lap_pe(g, k, padding, return_eigval)


def svd_pe(g: DGLGraph, k: int, padding: bool = False, random_flip: bool = True) -> Tensor:
    """The adjacency's first `k` left and then right singular vectors, each times the root of its singular value.

    `random_flip` gives each node's row a random sign. With `padding`, a graph of fewer nodes gets zeros at the end.
    """
    from scipy.linalg import svd
    from scipy.sparse.linalg import svds

    adjacency, k = Adjacency.of(g, "svd_pe"), check_count(k, "k")
    if k > adjacency.size and not padding:
        raise DGLError(f"k must not exceed the {adjacency.size} nodes unless padding is true, got {k}")
    encoding, found = np.zeros((adjacency.size, 2 * k)), min(k, adjacency.size)
    if found and len(adjacency.src):
        left, values, right = (
            svd(adjacency.dense(), check_finite=False)
            if _suits_lapack(adjacency.size, k)
            else svds(adjacency.sparse(), k, tol=_TOLERANCE**0.5, v0=_start(adjacency.size))
        )
        largest = np.argsort(-values, kind="stable")[:found]
        roots = np.sqrt(values[largest])
        encoding[:, :found], encoding[:, found : 2 * found] = left[:, largest] * roots, right[largest].T * roots
    return float32_like(g, encoding * _signs(adjacency.size)[:, None] if random_flip else encoding)


def _signs(count: int) -> Floats:
    return np.where(generator().random(count) < 0.5, -1.0, 1.0)


def _start(size: int) -> Floats:
    """ARPACK's first vector, which is fixed so that results repeat."""
    return np.random.default_rng(0).standard_normal(size)


def _suits_lapack(size: int, count: int) -> bool:
    """Whether a matrix is small, or so many of its vectors are wanted that they are a dense matrix themselves."""
    return size <= max(_NODES_FOR_LAPACK, 8 * count)


def _is_symmetric(matrix: "csr_matrix[np.float64]") -> bool:
    return not (matrix - matrix.T).count_nonzero()


def _lambda_max(adjacency: Adjacency) -> float:
    """For a directed graph, the real part of the eigenvalue of largest magnitude."""
    from scipy.sparse import identity
    from scipy.sparse.linalg import eigs, eigsh

    if not adjacency.size:
        return 0.0
    if adjacency.size <= _NODES_FOR_LAPACK:
        dense = np.eye(adjacency.size) - adjacency.dense()
        values = np.linalg.eigvalsh(dense) if np.array_equal(dense, dense.T) else np.linalg.eigvals(dense)
    else:
        # The shift keeps the matrix from being zero, as it is for a graph of loops, which ARPACK cannot start on.
        matrix = adjacency.sparse()
        solve, shift = (eigsh, 1) if _is_symmetric(matrix) else (eigs, 0)
        shifted = (1 + shift) * identity(adjacency.size, format="csr") - matrix
        values = solve(shifted, 1, tol=_TOLERANCE, v0=_start(adjacency.size), return_eigenvectors=False) - shift
    return float(values[np.abs(values).argmax()].real)


def _lowest_dense(adjacency: Floats, count: int) -> tuple[Floats, Floats]:
    """The lowest eigenvalues of the Laplacian of a normalised adjacency, and their vectors: real parts, if directed."""
    laplacian = np.eye(len(adjacency)) - adjacency
    values, vectors = (np.linalg.eigh if np.array_equal(laplacian, laplacian.T) else np.linalg.eig)(laplacian)
    lowest = values.real.argsort(kind="stable")[:count]
    return values.real[lowest], vectors.real[:, lowest]


def _lowest_connected(adjacency: "csr_matrix[np.float64]", count: int) -> tuple[Floats, Floats]:
    """The same for one component, in any order. ARPACK's tolerance is relative, so it gets the adjacency itself."""
    from scipy.sparse.linalg import eigs, eigsh

    size = adjacency.shape[0]
    if _suits_lapack(size, count):
        return _lowest_dense(adjacency.toarray(), count)
    solve = partial(eigsh, which="LA") if _is_symmetric(adjacency) else partial(eigs, which="LR")
    values, vectors = solve(adjacency, count, ncv=max(4 * count, 32), tol=_TOLERANCE, v0=_start(size))
    return 1 - values.real, vectors.real


def _lowest_by_component(adjacency: "csr_matrix[np.float64]", count: int) -> tuple[Floats, Floats]:
    """The same for any graph. Each component with edges has an eigenvalue of 0, and ARPACK would miss the repeats."""
    from scipy.sparse.csgraph import connected_components

    total, labels = connected_components(adjacency, directed=False)
    entries = np.bincount(labels, np.diff(adjacency.indptr), total)
    # Unless the graph is directed, the other components' zeros take some of the places.
    zeros = int(np.count_nonzero(entries)) if total > 1 and _is_symmetric(adjacency) else 0
    wanted = min(max(count + 1 - zeros, 1), count)
    candidates = []
    for label in np.argsort(-entries, kind="stable")[: count if zeros else max(count, np.count_nonzero(entries))]:
        nodes = np.flatnonzero(labels == label)
        values, vectors = _lowest_connected(adjacency[nodes][:, nodes] if total > 1 else adjacency, wanted)
        candidates += [(value, nodes, vector) for value, vector in zip(values, vectors.T, strict=True)]
    lowest = sorted(candidates, key=lambda candidate: candidate[0])[:count]
    found = np.zeros((len(labels), len(lowest)))
    for column, (_, nodes, vector) in enumerate(lowest):
        found[nodes, column] = vector
    return np.array([value for value, _, _ in lowest]), found
