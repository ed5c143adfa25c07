"""Sampling point clouds, and coarsening graphs."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, refuse_other_names, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.transforms.common import check_count, homogeneous_relation

__getattr__ = refuse_other_names(__name__)
__all__ = ["farthest_point_sampler", "neighbor_matching"]


@translated
def farthest_point_sampler(pos: Tensor, npoints: int, start_idx: int | None = None) -> Tensor:
    """For each cloud of `pos`, of shape `(clouds, n, dims)`, distinct ids that are each farthest from those before.

    The first is `start_idx`, or else is drawn from PyTorch's generator.
    """
    if not isinstance(pos, Tensor) or pos.ndim != 3:
        raise DGLError(f"pos must be a tensor of shape (clouds, points, dims), got {getattr(pos, 'shape', type(pos))}")
    (clouds, size, _), count = pos.shape, check_count(npoints, "npoints")
    if count > size:
        raise DGLError(f"npoints must not exceed the {size} points of a cloud, got {count}")
    if start_idx is None:  # DGL never starts at the last point. The same range gives its samples from one seed.
        starts = torch.randint(max(size - 1, 1), (clouds,), device=pos.device)
    elif (start := check_count(start_idx, "start_idx")) < size:
        starts = torch.full((clouds,), start)
    else:
        raise DGLError(f"start_idx must be below {size}, got {start}")
    indptr = torch.arange(clouds + 1) * size
    ids = ts.farthest_points(pos.detach().flatten(0, 1), count, indptr=indptr, start=starts)
    return ids.reshape(clouds, count) - indptr[:-1, None].to(pos.device)


@translated
def neighbor_matching(graph: DGLGraph, e_weights: Tensor | None = None, relabel_idx: bool = True) -> Tensor:
    """Each node's cluster in Graclus's greedy matching of a bidirected graph, which prefers heavy edges.

    A cluster is a pair of neighbours or a node that is left over. It has its lowest node's id, or with `relabel_idx`
    its rank among the clusters.
    """
    relation = homogeneous_relation(graph, "neighbor_matching")
    if e_weights is not None:
        if e_weights.shape[:1] != (relation.num_edges,) or e_weights.shape[1:].numel() != 1:
            raise DGLError(f"e_weights must be {relation.num_edges} numbers, got shape {tuple(e_weights.shape)}")
        e_weights = e_weights.detach().reshape(relation.num_edges)
    clusters = ts.graclus(relation.side("out"), weights=e_weights, seed=next_seed())
    if not relabel_idx:
        return clusters
    return (clusters == graph.nodes()).cumsum(0).index_select(0, clusters) - 1
