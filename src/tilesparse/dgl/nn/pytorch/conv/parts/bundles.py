"""Typed edges, grouped so that a type's matrix is applied once for each node and not once for each edge.

A *bundle* is the edges of one type that enter one node, or that leave one.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.torch_private import outside_transforms


class Bundles(NamedTuple):
    """The bundles that have edges, by type and then by node."""

    edges: Relation  # the same edges, with a bundle in the place of the end that its edges share
    nodes: Tensor  # that end
    types: Tensor
    indptr: Tensor  # where each type's bundles begin
    is_presorted: bool  # whether the edges' own types rise


def bundles_of(relation: Relation, types: Tensor, count: int, direction: str, presorted: bool = False) -> Bundles:
    """The bundles of "in" or "out" edges, of `count` types. The relation keeps them until it meets other types."""
    if not isinstance(types, Tensor) or types.shape != (relation.num_edges,) or types.device != relation.src.device:
        given = f"shape {tuple(types.shape)} on {types.device}" if isinstance(types, Tensor) else type(types).__name__
        raise DGLError(f"the edge types must have shape ({relation.num_edges},) on {relation.src.device}, got {given}")
    latest: dict[str, tuple[Tensor, Bundles]] = relation.kept(("bundles", count, types.dtype), dict)
    known = latest.get(direction)
    if known is None or not known[0].equal(types):
        with outside_transforms(), torch.inference_mode(False), torch.no_grad():
            known = latest[direction] = types.clone(), _bundled(relation, types, count, direction)
    if presorted and not known[1].is_presorted:
        raise DGLError("the types do not rise, although they were said to be sorted")
    return known[1]


def _bundled(relation: Relation, given: Tensor, count: int, direction: str) -> Bundles:
    types = given.long()
    if not ((types >= 0) & (types < count) & (types == given)).all():
        raise DGLError(f"the edge types must be whole numbers from 0 to {count - 1}")
    ends, size = (relation.dst, relation.num_dst) if direction == "in" else (relation.src, relation.num_src)
    keys, bundle_of_edge = torch.unique(types * size + ends, return_inverse=True)
    bundle_of_edge = bundle_of_edge.to(ends.dtype)
    if direction == "in":
        edges = Relation(relation.src, bundle_of_edge, relation.num_src, len(keys))
    else:
        edges = Relation(bundle_of_edge, relation.dst, len(keys), relation.num_dst)
    bundle_types = keys // max(size, 1)
    indptr = torch.searchsorted(bundle_types, torch.arange(count + 1, device=keys.device))
    return Bundles(edges, keys - bundle_types * size, bundle_types, indptr, bool((types[1:] >= types[:-1]).all()))
