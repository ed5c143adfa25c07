"""The edges that a batch's neighbourhood must not show, since they would give away what is to be predicted."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import ByEType, Canonical, Device
from tilesparse.dgl.ids import as_idtype, as_tensor
from tilesparse.dgl.sampling.hints import Edges
from tilesparse.dgl.schema import by_type

__all__ = ["SpotTarget", "find_exclude_eids"]

Exclusion = str | Edges | Callable[[Edges], Edges | None] | None
ReverseTypes = ByEType[str | Canonical] | None


def find_exclude_eids(
    g: DGLGraph,
    seed_edges: Edges,
    exclude: Exclusion,
    reverse_eids: Edges | None = None,
    reverse_etypes: ReverseTypes = None,
    output_device: Device = None,
) -> Edges | None:
    """The ids of the edges to exclude for a batch of them.

    Parameters
    ----------
    exclude : str, tensor, dictionary, callable or None
        "self" is the batch. "reverse_id" adds the edges that `reverse_eids` maps them to, where -1 is none.
        "reverse_types" adds the edges with the same ids in the types that `reverse_etypes` maps theirs to. Ids are
        returned as they are, and a callable is given the batch.
    """
    check_exclusion(exclude, reverse_eids, reverse_etypes)
    found: Edges | None
    if not isinstance(exclude, str):
        found = exclude(seed_edges) if callable(exclude) else exclude
    elif exclude == "self":
        found = seed_edges
    elif exclude == "reverse_id":
        found = _like(g, seed_edges, _with_reverse_ids(g, _by_number(g, seed_edges), reverse_eids))
    else:
        found = _like(g, seed_edges, _with_reverse_types(g, _by_number(g, seed_edges), reverse_etypes or {}))
    if found is None or output_device is None:
        return found
    return _like(g, found, {at: ids.to(output_device) for at, ids in _by_number(g, found).items()})


class SpotTarget:
    """An `exclude` for `as_edge_prediction_sampler`, which applies another only where it matters (Zhu et al., 2024).

    That is to the edges with an end whose in-degree is below `degree_threshold`.
    """

    def __init__(
        self,
        g: DGLGraph,
        exclude: Exclusion,
        degree_threshold: int = 10,
        reverse_eids: Edges | None = None,
        reverse_etypes: ReverseTypes = None,
    ) -> None:
        check_exclusion(exclude, reverse_eids, reverse_etypes)
        self.g, self.exclude, self.degree_threshold = g, exclude, degree_threshold
        self.reverse_eids, self.reverse_etypes = reverse_eids, reverse_etypes

    def __call__(self, seed_edges: Edges) -> Edges | None:
        g, chosen = self.g, {}
        for at, ids in _by_number(g, seed_edges).items():
            (u, v), relation = g._types.ends[at], g._relations[at]
            degrees = torch.minimum(_in_degrees(g, u, relation.src[ids]), _in_degrees(g, v, relation.dst[ids]))
            chosen[at] = ids[degrees < self.degree_threshold]
        return find_exclude_eids(g, _like(g, seed_edges, chosen), self.exclude, self.reverse_eids, self.reverse_etypes)


def check_exclusion(exclude: Exclusion, reverse_eids: Edges | None, reverse_etypes: ReverseTypes) -> None:
    """A rule that is given by name must be known, and have its map."""
    if not isinstance(exclude, str):
        return
    check_choice(exclude, "exclude", ("self", "reverse_id", "reverse_types"))
    if exclude == "reverse_id" and reverse_eids is None:
        raise DGLError('exclude="reverse_id" needs reverse_eids')
    if exclude == "reverse_types" and reverse_etypes is None:
        raise DGLError('exclude="reverse_types" needs reverse_etypes')


def _by_number(g: DGLGraph, edges: Edges) -> dict[int, Tensor]:
    given = by_type(edges, g.get_etype_id)
    return {at: g._ids(ids, "the edges", g._edge_frames[at].size) for at, ids in given.items()}


def _like(g: DGLGraph, model: Edges, edges: dict[int, Tensor]) -> Edges:
    """By canonical type if the model is by type, and otherwise the only type's."""
    return {g._types.edges[at]: ids for at, ids in edges.items()} if isinstance(model, Mapping) else edges[0]


def _with_reverse_ids(g: DGLGraph, edges: dict[int, Tensor], reverse_eids: Edges | None) -> dict[int, Tensor]:
    maps, found = by_type(reverse_eids, g.get_etype_id), {}
    for at, ids in edges.items():
        if at not in maps:
            raise DGLError(f"reverse_eids lacks the type {g._types.edges[at]}")
        reverse = as_tensor(maps[at], "reverse_eids")
        if len(ids) and (highest := int(ids.max())) >= len(reverse):
            raise DGLError(f"reverse_eids has {len(reverse)} ids, and so none for the edge {highest}")
        others = reverse.index_select(0, ids.to(reverse.device)).to(g.device)
        found[at] = torch.cat([ids, as_idtype(others[others != -1], g.idtype, "reverse_eids")])
    return found


def _with_reverse_types(g: DGLGraph, edges: dict[int, Tensor], reverse: ByEType[str | Canonical]) -> dict[int, Tensor]:
    found = dict(edges)
    for at, etype in by_type(reverse, g.get_etype_id).items():
        other = g.get_etype_id(etype)
        if at in edges:
            found[other] = torch.cat([found[other], edges[at]]).unique() if other in found else edges[at]
    return found


def _in_degrees(g: DGLGraph, ntype: int, nodes: Tensor) -> Tensor:
    """Over all types of edge."""
    into = (each for each, (_, v) in zip(g._relations, g._types.ends, strict=True) if v == ntype)
    return sum((each.degrees("in")[nodes] for each in into), torch.zeros_like(nodes))
