"""The searches of points, where they differ from torch_cluster's. `num_workers` is ignored."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.checks.arguments import check_count, check_number
from tilesparse.ops_gnn.checks import check_tensors
from tilesparse.pyg import torch_cluster
from tilesparse.pyg.torch_cluster import operators
from tilesparse.pyg.torch_cluster.batches import along_flow, pointers
from tilesparse.pyg.torch_sparse.indices import sorted_order


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """A column `(i, j)` for each of the `k` points `x[j]` nearest to `y[i]`. A zero vector's cosine is 0."""
    check_tensors(x=x, y=y)
    points, queries = _without_zeros(x, y) if cosine else (x, y)
    return torch_cluster.knn(points, queries, k, batch_x, batch_y, cosine, num_workers, batch_size)


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The edges that join each point to its `k` nearest, of which it may be one only with `loop`."""
    check_tensors(x=x)
    if not cosine:
        return torch_cluster.knn_graph(x, k, batch, loop, flow, False, num_workers, batch_size)
    clouds = pointers(batch, x, batch_size, "batch")
    found = ts.knn(*_without_zeros(x, x), k, indptr=clouds, metric="cosine", exclude_self=not loop)
    return along_flow(torch.stack(found.coo()), flow)


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """A column `(i, j)` for each `x[j]` at most `r` from `y[i]`, sorted. Of too many, the lowest ids are kept."""
    check_tensors(x=x, y=y)
    most = check_count(max_num_neighbors, "max_num_neighbors", 1)
    clouds = pointers(batch_x, x, batch_size, "batch_x"), pointers(batch_y, y, batch_size, "batch_y")
    # Twice the number leaves room for the query's own point, and settles most crowded queries a round sooner.
    pairs = torch.cat(list(_candidates(x, y, _just_above(r, x.dtype), *clouds, 2 * most)), 1)
    if ignore_same_index:
        pairs = pairs[:, pairs[0] != pairs[1]]
    pairs = pairs.index_select(1, sorted_order(pairs[0], pairs[1], len(y), len(x), True))
    is_kept = torch.ones_like(pairs[0], dtype=torch.bool)
    is_kept[most:] = pairs[0, most:] != pairs[0, :-most]
    return pairs[:, is_kept]


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The edges that join each point to those at most `r` from it, of which it is one only with `loop`."""
    return along_flow(radius(x, x, r, batch, batch, max_num_neighbors, num_workers, batch_size, not loop), flow)


def _without_zeros(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Two more axes, on which the zero vectors of `x` and of `y` stand at right angles to all that they meet."""
    points, queries = (each.unsqueeze(1) if each.dim() == 1 else each for each in (x, y))
    in_x, in_y = ((each == 0).all(1, keepdim=True) for each in (points, queries))
    if not (in_x.any() or in_y.any()):
        return points, queries
    return torch.cat([points, in_x, torch.zeros_like(in_x)], 1), torch.cat([queries, torch.zeros_like(in_y), in_y], 1)


def _just_above(r: float, dtype: torch.dtype) -> float:
    """The radius for a search that leaves out its boundary. Its square is the next number in the search's type."""
    reach = check_number(r, "r")
    if not (isinstance(reach, int | float) and reach >= 0):
        raise ValueError(f"r must be a real number of at least 0, got {r!r}")
    square = torch.tensor(float(reach) * reach, dtype=torch.promote_types(dtype, torch.float32), device="cpu")
    return math.nextafter(math.sqrt(square.nextafter(torch.full_like(square, math.inf))), math.inf)


def _candidates(x: Tensor, y: Tensor, r: float, runs: Tensor, query_ptr: Tensor, cap: int) -> Iterator[Tensor]:
    """Pairs of a query and a point in range, among which are the `cap` lowest ids of each query.

    A capped search keeps the nearest, and one without a cap could find every pair. So a run of points in which a query
    reaches the cap is searched again as two halves. Only its first such run matters, since that alone has enough.
    """
    runs, query_ptr = runs.to(x.device), query_ptr.to(x.device)
    query_ids, queries = torch.arange(len(y), device=x.device), y
    while True:
        rows, cols = operators.radius(x, queries, runs, query_ptr, r, cap, 1, False)
        is_capped = torch.searchsorted(rows, torch.arange(len(query_ids) + 1, device=x.device)).diff() == cap
        settled = (~is_capped).index_select(0, rows).nonzero().flatten()
        yield torch.stack([query_ids.index_select(0, rows.index_select(0, settled)), cols.index_select(0, settled)])
        if not len(capped := is_capped.nonzero().flatten()):
            return
        crowded, groups = torch.unique(query_ids[capped], return_inverse=True)
        first = ts.scatter(torch.searchsorted(query_ptr, capped, right=True) - 1, groups, len(crowded), reduce="min")
        middles = (runs[first] + runs[first + 1]) // 2
        starts, order = torch.cat([runs[first], middles]).sort()
        runs, query_ids = torch.unique(torch.cat([runs, middles])), crowded.repeat(2)[order]
        query_ptr, queries = torch.searchsorted(starts, runs), y[query_ids]
