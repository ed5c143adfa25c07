"""Graphs of point clouds. Every search is exact, whichever algorithm is named."""

import math
import warnings

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, DGLWarning, check_choice, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Ids
from tilesparse.dgl.ids import as_tensor, pointers
from tilesparse.dgl.precision import widened
from tilesparse.dgl.transforms.common import check_count, plain_graph

__all__ = ["knn", "knn_graph", "radius_graph", "segmented_knn_graph"]

_ALGORITHMS = ("bruteforce-blas", "bruteforce", "bruteforce-sharemem", "kd-tree", "nn-descent")
_COMPUTE_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")

# With no more points, comparing every pair, and ranking them too, cost less than starting a search.
_POINTS_TO_SCAN, _POINTS_TO_RANK = 512, 80
_PAIRS_AT_ONCE = 1 << 22
# With more dimensions, the Euclidean ball around the ball of another norm holds mostly points that are out of range.
_DIMS_TO_ENCLOSE = 4
_RADIUS_MARGIN = 1e-4  # It keeps a point at exactly the radius among the candidates, however its distance is rounded.


@translated
def knn_graph(
    x: Tensor, k: int, algorithm: str = "bruteforce-blas", dist: str = "euclidean", exclude_self: bool = False
) -> DGLGraph:
    """Edges into each point from its `k` nearest, nearest first. `x` of shape `(clouds, n, dims)` gives a batch."""
    _check_points(x, "x", ranks=(2, 3))
    if x.ndim == 3:
        return segmented_knn_graph(x.flatten(0, 1), k, [x.shape[1]] * len(x), algorithm, dist, exclude_self)
    dst, src = _nearest(k, x, [len(x)], x, [len(x)], algorithm, dist, exclude_self)
    return plain_graph(src, dst, len(x))


@translated
def segmented_knn_graph(
    x: Tensor,
    k: int,
    segs: Ids,
    algorithm: str = "bruteforce-blas",
    dist: str = "euclidean",
    exclude_self: bool = False,
) -> DGLGraph:
    """The batch of `knn_graph`s of clouds that are `segs` consecutive rows each. The smallest cloud limits `k`."""
    sizes = _cloud_sizes(x, segs, "x", "segs")
    dst, src = _nearest(k, x, sizes, x, sizes, algorithm, dist, exclude_self)
    made = plain_graph(src, dst, len(x))
    counts = torch.tensor(sizes, device=x.device)
    made._batch_nodes, made._batch_edges = [counts], [counts * (len(src) // len(x))]
    return made


@translated
def knn(
    k: int,
    x: Tensor,
    x_segs: Ids,
    y: Tensor | None = None,
    y_segs: Ids | None = None,
    algorithm: str = "bruteforce",
    dist: str = "euclidean",
) -> Tensor:
    """Two rows of ids: each query of `y`, by default `x`, and its `k` nearest points in the same cloud of `x`."""
    sizes = query_sizes = _cloud_sizes(x, x_segs, "x", "x_segs")
    if y is not None:
        if y_segs is None:
            raise DGLError("y needs y_segs")
        query_sizes = _cloud_sizes(y, y_segs, "y", "y_segs")
        if len(query_sizes) != len(sizes):
            raise DGLError(f"x_segs and y_segs must be equally long, got {len(sizes)} and {len(query_sizes)}")
    pairs = torch.stack(_nearest(k, x, sizes, x if y is None else y, query_sizes, algorithm, dist, False))
    return pairs.to(x_segs.dtype) if isinstance(x_segs, Tensor) else pairs


@translated
def radius_graph(
    x: Tensor,
    r: float,
    p: float = 2,
    self_loop: bool = False,
    compute_mode: str = "donot_use_mm_for_euclid_dist",
    get_distances: bool = False,
) -> DGLGraph | tuple[DGLGraph, Tensor]:
    """Edges both ways between points at most `r` apart in the `p`-norm, by source and destination.

    `get_distances` adds a column of the edges' lengths, with gradients. They come from the differences of the
    coordinates under every `compute_mode`.
    """
    _check_points(x, "x")
    check_choice(compute_mode, "compute_mode", _COMPUTE_MODES)
    if not (r > 0 and p >= 0):
        raise DGLError(f"r must be positive and p must not be negative, got {r} and {p}")
    points = widened(x)
    is_searchable = p == 2 or (p > 0 and x.shape[1] <= _DIMS_TO_ENCLOSE)
    pairs_within = _search_radius if is_searchable and len(x) > _POINTS_TO_SCAN else _scan_radius
    src, dst = pairs_within(points.detach(), float(r), float(p), bool(self_loop))
    made = plain_graph(src, dst, len(x))
    return (made, _lengths(points, src, dst, p).to(x.dtype).unsqueeze(1)) if get_distances else made


def _check_points(points: Tensor, name: str, ranks: tuple[int, ...] = (2,)) -> None:
    if not isinstance(points, Tensor):
        raise DGLError(f"{name} must be a tensor, got {type(points).__name__}")
    if points.ndim not in ranks or not points.numel():
        axes = " or ".join(map(str, ranks))
        raise DGLError(f"{name} must have {axes} axes and at least one point, got shape {tuple(points.shape)}")


def _cloud_sizes(points: Tensor, segs: Ids, name: str, segs_name: str) -> list[int]:
    _check_points(points, name)
    sizes = as_tensor(segs, segs_name).tolist()
    if sum(sizes) != len(points) or min(sizes) < 0:
        raise DGLError(f"{segs_name} must be counts that add up to the {len(points)} rows of {name}, got {sizes}")
    return sizes


def _nearest(
    k: int,
    x: Tensor,
    sizes: list[int],
    y: Tensor,
    query_sizes: list[int],
    algorithm: str,
    dist: str,
    exclude_self: bool,
) -> tuple[Tensor, Tensor]:
    """The queries' and the points' ids. Every query gets equally many."""
    check_choice(algorithm, "algorithm", _ALGORITHMS)
    check_choice(metric := str(dist).lower(), "dist", ("euclidean", "cosine"))
    k = check_count(k, "k", 0 if exclude_self else 1)
    smallest = min(size for size, queries in zip(sizes, query_sizes, strict=True) if queries)
    if not smallest:
        raise DGLError("a cloud that has queries in y must have points in x")
    if k > (most := smallest - bool(exclude_self)):
        warnings.warn(f"k is {k}, but a cloud offers only {most} neighbours, so k becomes {most}", DGLWarning, 4)
        k = most
    points = _coordinates(x, metric)
    if y is x and len(sizes) == 1 and len(x) <= _POINTS_TO_RANK:
        return _rank_pairs(points, k, bool(exclude_self))
    return ts.knn(
        points,
        points if y is x else _coordinates(y, metric),
        k,
        indptr=pointers(torch.tensor(sizes)) if len(sizes) > 1 else None,
        query_indptr=None if query_sizes is sizes or len(sizes) == 1 else pointers(torch.tensor(query_sizes)),
        exclude_self=bool(exclude_self),
    ).coo()


def _coordinates(points: Tensor, metric: str) -> Tensor:
    """Points whose Euclidean distances rank as the metric's do. Under the cosine a zero stays, as after a ReLU."""
    points = widened(points.detach()) if points.is_floating_point() else points.float()
    return torch.nn.functional.normalize(points, dim=1) if metric == "cosine" else points


def _distances(queries: Tensor, points: Tensor, p: float) -> Tensor:
    """Those of all pairs, from the differences of their coordinates."""
    distances = torch.cdist(queries, points, p, "donot_use_mm_for_euclid_dist")
    if not math.isfinite(distances.max()):
        raise DGLError("the coordinates in x, and their distances, must be finite")
    return distances


def _rank_pairs(points: Tensor, k: int, exclude_self: bool) -> tuple[Tensor, Tensor]:
    """The nearest neighbours within one small cloud."""
    distances = _distances(points, points, 2)
    if exclude_self:
        distances.fill_diagonal_(math.inf)
    queries = torch.arange(len(points), device=points.device).repeat_interleave(k)
    return queries, distances.argsort(dim=1, stable=True)[:, :k].flatten()


def _lengths(points: Tensor, src: Tensor, dst: Tensor, p: float) -> Tensor:
    return torch.linalg.vector_norm(points.index_select(0, src) - points.index_select(0, dst), p, dim=1)


def _scan_radius(points: Tensor, r: float, p: float, self_loop: bool) -> tuple[Tensor, Tensor]:
    """Compare every pair, a block of sources at a time."""
    step, blocks = max(_PAIRS_AT_ONCE // len(points), 1), []
    for first in range(0, len(points), step):
        is_near = _distances(points[first : first + step], points, p) <= r
        if not self_loop:
            is_near.diagonal(first).fill_(False)
        src, dst = is_near.nonzero().T.contiguous()
        if step >= len(points):
            return src, dst
        blocks.append((src + first, dst))
    sources, destinations = zip(*blocks, strict=True)
    return torch.cat(sources), torch.cat(destinations)


def _search_radius(points: Tensor, r: float, p: float, self_loop: bool) -> tuple[Tensor, Tensor]:
    """Search the Euclidean ball that encloses the norm's, and then measure the candidates."""
    reach = r * points.shape[1] ** max(0.5 - 1 / p, 0) * (1 + _RADIUS_MARGIN)
    src, dst = ts.sort(ts.radius(points, points, reach, exclude_self=not self_loop)).matrix.coo()
    is_near = _lengths(points, src, dst, p) <= r
    return src[is_near], dst[is_near]
