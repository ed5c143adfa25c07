"""`torch.ops.torch_cluster`'s operators on points and its matching. pyg-lib's are the same but for their schemas."""

from functools import partial

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator


@operator("torch_cluster::cuda_version() -> int")
def cuda_version() -> int:
    """-1, which says that nothing was compiled against a version of CUDA."""
    return -1


@operator("torch_cluster::fps(Tensor src, Tensor ptr, Tensor ratio, bool random_start) -> Tensor")
def fps(src: Tensor, ptr: Tensor, ratio: Tensor, random_start: bool) -> Tensor:
    """The counts are rounded up from float32 products, as the original's are."""
    sizes, shares = ptr.cpu().diff().float(), ratio.detach().cpu()
    if shares.dim() > 1 or shares.numel() not in (1, len(sizes)) or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"ratio must be one number from 0 to 1, or one for each cloud, got {shares.tolist()}")
    counts = torch.minimum((sizes * shares).ceil().long(), ptr.cpu().diff())
    return ts.farthest_points(_coordinates(src), counts, indptr=ptr, start=None if random_start else 0)


@operator("torch_cluster::graclus(Tensor rowptr, Tensor col, Tensor? weight) -> Tensor")
def graclus(rowptr: Tensor, col: Tensor, weight: Tensor | None) -> Tensor:
    nodes = max(len(rowptr) - 1, 0)
    return _match(ts.from_csr(rowptr, col, shape=(nodes, nodes)), weight)


@operator("torch_cluster::graclus_edges(Tensor row, Tensor col, Tensor? weight, int? num_nodes) -> Tensor")
def graclus_edges(row: Tensor, col: Tensor, weight: Tensor | None, num_nodes: int | None) -> Tensor:
    """`graclus` for edges in any order. The original has no such operator."""
    return _match(ts.from_edge_index((col, row), num_nodes=num_nodes), weight)


@operator("torch_cluster::grid(Tensor pos, Tensor size, Tensor? start, Tensor? end) -> Tensor")
def grid(pos: Tensor, size: Tensor, start: Tensor | None, end: Tensor | None) -> Tensor:
    low, high = (None if corner is None else corner.reshape(-1) for corner in (start, end))
    return ts.grid_cluster(_coordinates(pos), size.reshape(-1), start=low, end=high)


@operator(
    "torch_cluster::knn(Tensor x, Tensor y, Tensor? ptr_x, Tensor? ptr_y, int k, bool cosine, "
    "int num_workers) -> Tensor"
)
def knn(x: Tensor, y: Tensor, ptr_x: Tensor | None, ptr_y: Tensor | None, k: int, cosine: bool, workers: int) -> Tensor:
    return _knn(x, y, ptr_x, ptr_y, k, cosine, exclude_self=False)


@operator("torch_cluster::knn_among(Tensor x, Tensor ptr, int k, bool cosine, bool exclude_self) -> Tensor")
def knn_among(x: Tensor, ptr: Tensor, k: int, cosine: bool, exclude_self: bool) -> Tensor:
    """`knn` of some points among themselves. The original has no such operator."""
    return _knn(x, x, ptr, ptr, k, cosine, exclude_self=exclude_self)


@operator("torch_cluster::nearest(Tensor x, Tensor y, Tensor ptr_x, Tensor ptr_y) -> Tensor")
def nearest(x: Tensor, y: Tensor, ptr_x: Tensor | None, ptr_y: Tensor | None) -> Tensor:
    found = knn(y, x, ptr_y, ptr_x, 1, False, 1)[1]
    if len(found) != len(x):
        raise ValueError("every cloud that has a point in x must have one in y")
    return found


@operator(
    "torch_cluster::radius(Tensor x, Tensor y, Tensor? ptr_x, Tensor? ptr_y, float r, int max_num_neighbors, "
    "int num_workers, bool ignore_same_index) -> Tensor"
)
def radius(
    x: Tensor, y: Tensor, ptr_x: Tensor | None, ptr_y: Tensor | None, r: float, most: int, workers: int, no_self: bool
) -> Tensor:
    if not (x.numel() and y.numel()):
        return x.new_empty((2, 0), dtype=torch.long)
    points, queries, indptr, query_indptr = _clouds(x, y, ptr_x, ptr_y)
    found = ts.radius(
        points, queries, r, max_neighbors=most, indptr=indptr, query_indptr=query_indptr, exclude_self=no_self
    )
    return torch.stack(found.coo()[:2])


def _knn(
    x: Tensor, y: Tensor, ptr_x: Tensor | None, ptr_y: Tensor | None, k: int, cosine: bool, *, exclude_self: bool
) -> Tensor:
    if not (x.numel() and y.numel()):
        return x.new_empty((2, 0), dtype=torch.long)
    points, queries, indptr, query_indptr = _clouds(x, y, ptr_x, ptr_y)
    search = partial(ts.knn, indptr=indptr, query_indptr=query_indptr, exclude_self=exclude_self)
    return torch.stack(search(points, queries, k, metric="cosine" if cosine else "euclidean").coo()[:2])


def _coordinates(points: Tensor) -> Tensor:
    """A row of floats for each point."""
    rows = points if points.dim() == 2 else points.reshape(len(points), points.shape[1:].numel())
    return rows if rows.is_floating_point() else rows.to(torch.float32 if rows.device.type == "npu" else torch.float64)


def _clouds(x: Tensor, y: Tensor, ptr_x: Tensor | None, ptr_y: Tensor | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The points, the queries, and pointers for equally many clouds, since one batch may end before the other."""
    first = torch.tensor([0, len(x)]) if ptr_x is None else ptr_x
    second = torch.tensor([0, len(y)]) if ptr_y is None else ptr_y
    if first.shape != second.shape:
        length = max(len(first), len(second))
        first, second = (torch.cat([ptr, ptr[-1:].repeat(length - len(ptr))]) for ptr in (first, second))
    points = _coordinates(x)
    return points, points if y is x else _coordinates(y), first, second


def _match(graph: ts.SparseMatrix, weight: Tensor | None) -> Tensor:
    """As in the original, an edge whose weight is negative or NaN matches nothing."""
    if weight is not None and weight.shape == (graph.nnz,) and not (is_kept := weight >= 0).all():
        row, col = graph.coo()[:2]
        graph, weight = ts.from_coo(row[is_kept], col[is_kept], shape=graph.shape), weight[is_kept]
    clusters: Tensor = ts.graclus(graph, weights=weight)
    return clusters
