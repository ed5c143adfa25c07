"""The generated matrices that have names, and what it means to scale each."""

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesparse.api.matrix.construct import from_csr
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.datasets.communities import community_graph, community_labels
from tilesparse.datasets.controls import fem, hub_graph, stencil, uniform
from tilesparse.datasets.mycielski import mycielskian
from tilesparse.datasets.pattern import Pattern
from tilesparse.runtime.limits import MAX_DIMENSION

NAMES = ("reddit", "products", "arxiv", "mycielskian15", "uniform", "stencil", "fem", "hub")
"""The names that `generate` takes. Any other `"mycielskianK"` works too."""
_MYCIELSKIAN = re.compile(r"mycielskian([0-9]+)")

# However far a graph is scaled down, it keeps this many rows, and a stand-in keeps a few communities of
# at least this size, none of them close to a clique.
_MIN_ROWS = 32
_MIN_COMMUNITIES = 8
_MAX_DEGREE_PER_MEMBER = 0.2


class _StandIn(NamedTuple):
    nodes: int
    nnz: int
    communities: int
    inside: float

    def scaled(self, scale: float) -> "_StandIn":
        """Scale the number of communities, keeping their size and degree. Below the minimum number, they shrink."""
        nodes = _scaled_rows(self.nodes, scale)
        communities = max(round(self.communities * scale), min(_MIN_COMMUNITIES, nodes // _MIN_ROWS))
        degree = min(self.nnz / self.nodes, _MAX_DEGREE_PER_MEMBER * nodes / communities)
        return _StandIn(nodes, round(degree * nodes), communities, self.inside)


STAND_INS = {
    "reddit": _StandIn(232_965, 115_000_000, 41, 0.76),
    "products": _StandIn(2_449_029, 124_000_000, 1_000, 0.81),
    "arxiv": _StandIn(169_343, 2_300_000, 40, 0.65),
}


def generate(name: str, *, scale: float = 1.0, seed: int = 0) -> SparseMatrix:
    """Generate one of the named test matrices.

    Parameters
    ----------
    name : str
        One of `NAMES`, or `"mycielskianK"` for any K from 2. "reddit", "products" and "arxiv" are stand-ins, with the
        size and community structure of the real graphs and none of their data.
    scale : float
        Multiplies the number of rows, approximately. It may be above 1.
    seed : int
        The same arguments give the same matrix, as long as NumPy's random streams stay the same.

    Returns
    -------
    SparseMatrix
        A square pattern, with sorted columns and no duplicates.

    Raises
    ------
    ValueError
        If the name is unknown, or the matrix cannot fit in memory.

    Examples
    --------
    >>> ts.datasets.generate("uniform", scale=0.001)
    <SparseMatrix 500 x 500, 8,000 entries, pattern>
    """
    indptr, indices, shape = generate_pattern(name, scale=scale, seed=seed)
    return from_csr(indptr, indices, shape=shape)


def generate_pattern(name: str, *, scale: float = 1.0, seed: int = 0) -> Pattern:
    """Generate one of the named test matrices as plain CSR arrays.

    Parameters
    ----------
    name : str
        One of `NAMES`, or `"mycielskianK"`.
    scale : float
        Multiplies the number of rows, approximately.
    seed : int
        With the same arguments, the structure is that of `generate`.

    Returns
    -------
    Pattern

    Examples
    --------
    >>> ts.datasets.generate_pattern("uniform", scale=0.001).shape
    (500, 500)
    """
    check_name(name)
    _check_scale(scale)
    if name in STAND_INS:
        nodes, nnz, communities, inside = STAND_INS[name].scaled(scale)
        return community_graph(nodes, nnz, communities=communities, inside=inside, seed=seed)
    if match := _MYCIELSKIAN.fullmatch(name):
        order = int(match[1])  # Each step of the construction doubles the rows.
        return mycielskian(max(order + round(math.log2(scale)), min(order, 2)), seed=seed)
    if name == "uniform":
        return uniform(_scaled_rows(500_000, scale), seed=seed)
    if name == "stencil":
        return stencil(round(math.cbrt(_scaled_rows(80**3, scale))))
    if name == "fem":
        return fem(round(math.cbrt(_scaled_rows(40**3, scale))))
    return hub_graph(_scaled_rows(200_000, scale), seed=seed)


def planted_communities(name: str, *, scale: float = 1.0, seed: int = 0) -> NDArray[np.int32]:
    """The community of each node of a stand-in graph.

    Parameters
    ----------
    name : str
        "reddit", "products" or "arxiv".
    scale : float
        As given to `generate`.
    seed : int
        As given to `generate`.

    Returns
    -------
    int32 array of shape (nodes,)
        Community ids, from 0.

    Examples
    --------
    >>> community = ts.datasets.planted_communities("arxiv", scale=0.01)
    >>> len(community), len(np.unique(community))
    (1693, 8)
    """
    _check_scale(scale)
    if name not in STAND_INS:
        raise ValueError(f"{name!r} has no planted communities; {', '.join(STAND_INS)} have")
    stand_in = STAND_INS[name].scaled(scale)
    return community_labels(stand_in.nodes, communities=stand_in.communities, seed=seed)


def check_name(name: str) -> None:
    """Refuse a name that `generate` does not know."""
    if name not in NAMES and not _MYCIELSKIAN.fullmatch(name):
        raise ValueError(f"there is no generator called {name!r}; the names are {', '.join(NAMES)}")


def _check_scale(scale: float) -> None:
    if not 0 < scale <= MAX_DIMENSION:
        raise ValueError(f"scale must be above 0 and at most {MAX_DIMENSION:,}, got {scale}")


def _scaled_rows(rows: int, scale: float) -> int:
    return max(_MIN_ROWS, round(rows * scale))
