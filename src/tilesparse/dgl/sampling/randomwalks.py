"""Random walks: uniform, weighted, along metapaths, with restarts, and node2vec's."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import EType, Ids
from tilesparse.dgl.ids import ID_TYPES
from tilesparse.dgl.random import generator, next_seed
from tilesparse.dgl.sampling.neighbor import probabilities
from tilesparse.dgl.transforms.common import homogeneous_relation

__all__ = ["node2vec_random_walk", "pack_traces", "random_walk"]

PADDING = -1  # after the end of a walk


@translated
def random_walk(
    g: DGLGraph,
    nodes: Ids,
    *,
    metapath: Sequence[EType] | None = None,
    length: int | None = None,
    prob: str | None = None,
    restart_prob: float | Tensor | None = None,
    return_eids: bool = False,
) -> tuple[Tensor, ...]:
    """Walk forwards from each of `nodes`: `length` steps, or a step along each type of edge in `metapath`.

    Parameters
    ----------
    prob : str, optional
        A feature of the edges, in proportion to which they are taken. A type that lacks it is walked uniformly.
    restart_prob : float or tensor, optional
        The chance that a walk ends before a step. A tensor has one for each step.

    Returns
    -------
    (traces, types), or with `return_eids` (traces, eids, types)
        A row of nodes for each walk, a row of its edges, and the number of each column's node type. A walk that ends
        early is padded with -1.
    """
    etypes = _etypes_of_steps(g, metapath, length)
    ends = [g._types.ends[at] for at in etypes]
    ntypes = [ends[0][0] if ends else g.get_ntype_id(None), *(v for _, v in ends)]
    start = g._ids(nodes, "nodes", g._node_frames[ntypes[0]].size)
    weights = probabilities(g, prob, columns=False)
    allowed = None if restart_prob is None else _steps_before_restart(restart_prob, len(start), len(etypes))
    taken = etypes if allowed is None else etypes[: allowed.max(initial=0)]
    matrices = {at: g._relations[at].side("out") for at in set(taken)}
    if taken:
        traces, eids = ts.random_walk(
            [matrices[at] for at in taken], start, len(taken), weights=[weights[at] for at in taken], seed=next_seed()
        )
    else:
        traces, eids = start[:, None].clone(), start.new_empty(len(start), 0)
    if allowed is not None:
        is_over = torch.arange(len(taken), device=g.device) >= torch.from_numpy(allowed).to(g.device)[:, None]
        eids.masked_fill_(is_over, PADDING)
    _pad_after_ends(traces, eids)
    found = [traces, eids] if return_eids else [traces]
    if untaken := len(etypes) - len(taken):
        found = [torch.nn.functional.pad(each, (0, untaken), value=PADDING) for each in found]
    return *found, g._ids(ntypes, "types")


@translated
def node2vec_random_walk(
    g: DGLGraph, nodes: Ids, p: float, q: float, walk_length: int, prob: str | None = None, return_eids: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """The walks of node2vec (Grover and Leskovec, 2016), padded with -1, and with `return_eids` their edges.

    A step back to the previous node has its weight divided by `p`, and one to a node without an edge to it by `q`.
    """
    matrix = homogeneous_relation(g, "node2vec_random_walk").side("out")
    start, [weights] = g._ids(nodes, "nodes", g.num_nodes()), probabilities(g, prob, columns=False)
    traces, eids = ts.random_walk(matrix, start, walk_length, p=p, q=q, weights=weights, seed=next_seed())
    _pad_after_ends(traces, eids)
    return (traces, eids) if return_eids else traces


def pack_traces(traces: Tensor, types: Tensor) -> tuple[Tensor, ...]:
    """`random_walk`'s result without padding: all nodes, their types, and each walk's length and offset among them."""
    if not all(isinstance(each, Tensor) and each.dtype in ID_TYPES for each in (traces, types)):
        raise DGLError("traces and types must be tensors of int32 or int64")
    if traces.ndim != 2 or types.shape != traces.shape[1:]:
        raise DGLError(f"traces must have a column for each of types, got {tuple(traces.shape)}, {tuple(types.shape)}")
    ids, (walks, width) = traces.numpy(force=True).reshape(-1), traces.shape  # NumPy is several times faster here.
    places, starts = np.flatnonzero(ids != PADDING), np.arange(walks + 1) * width
    ends = np.searchsorted(places, starts).astype(ids.dtype)
    lengths = np.diff(ends)
    packed = ids.take(places), types.numpy(force=True).take(places - starts[:-1].repeat(lengths)), lengths, ends[:-1]
    return tuple(torch.from_numpy(each).to(traces.device) for each in packed)


def _etypes_of_steps(g: DGLGraph, metapath: Sequence[EType] | None, length: int | None) -> list[int]:
    """The number of each step's type of edge."""
    if metapath is None:
        if not g.is_homogeneous:
            raise DGLError("a graph of several types needs a metapath")
        if length is None or length < 0:
            raise DGLError(f"without a metapath, length must be a number of steps, got {length}")
        return [0] * length
    numbers = {etype: g.get_etype_id(etype) for etype in set(metapath)}
    etypes = [numbers[etype] for etype in metapath]
    for before, after in set(itertools.pairwise(etypes)):
        if g._types.ends[before][1] != g._types.ends[after][0]:
            raise DGLError(f"the metapath cannot go on from {g._types.edges[before]} by {g._types.edges[after]}")
    return etypes


def _steps_before_restart(restart_prob: float | Tensor, walks: int, length: int) -> np.ndarray:
    """How many steps each walk may take. One draw for each settles them all."""
    chances = torch.as_tensor(restart_prob, device="cpu").double().numpy(force=True)
    if chances.shape not in ((), (length,)):
        raise DGLError(f"restart_prob must be a number or have one for each of {length} steps, got {chances.shape}")
    if not ((chances >= 0) & (chances <= 1)).all():
        raise DGLError(f"restart_prob must be from 0 to 1, got {restart_prob}")
    ended_by_step = 1 - np.cumprod(np.broadcast_to(1 - chances, length))
    return np.searchsorted(ended_by_step, generator().random(walks), side="right")


def _pad_after_ends(traces: Tensor, eids: Tensor) -> None:
    """tilesparse's walks stay at a dead end. A walk that has ended lacks its last edge."""
    if eids.numel() and (eids[:, -1] == PADDING).any():
        traces[:, 1:].masked_fill_(eids == PADDING, PADDING)
