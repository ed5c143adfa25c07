"""Features that a sampler gathers for its batch. Any others are gathered when they are first read."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from tilesparse.dgl.base import EID, NID, DGLError
from tilesparse.dgl.frames import Rows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.sampling.hints import Names

__all__ = ["set_dst_lazy_features", "set_edge_lazy_features", "set_node_lazy_features", "set_src_lazy_features"]

_WHOLE: ContextVar[DGLGraph | None] = ContextVar("the graph that is being sampled", default=None)


def set_node_lazy_features(g: DGLGraph, feature_names: Names) -> None:
    """In a sampler, gather these features of a sample's nodes now. They are names, or names by type.

    One that the sample lacks comes from the loader's graph, by `ndata[NID]`.
    """
    _gather(g, feature_names, g.get_ntype_id, of_edges=False)


def set_src_lazy_features(g: DGLGraph, feature_names: Names) -> None:
    """`set_node_lazy_features` for a block's sources."""
    _gather(g, feature_names, g.get_ntype_id_from_src, of_edges=False)


def set_dst_lazy_features(g: DGLGraph, feature_names: Names) -> None:
    """`set_node_lazy_features` for a block's destinations."""
    _gather(g, feature_names, g.get_ntype_id_from_dst, of_edges=False)


def set_edge_lazy_features(g: DGLGraph, feature_names: Names) -> None:
    """`set_node_lazy_features` for edges, by `edata[EID]`."""
    _gather(g, feature_names, g.get_etype_id, of_edges=True)


@contextmanager
def sampling_from(graph: DGLGraph) -> Iterator[None]:
    """Inside, features that a sample lacks come from this graph."""
    token = _WHOLE.set(graph)
    try:
        yield
    finally:
        _WHOLE.reset(token)


def _gather(g: DGLGraph, names: Names, number_of: Callable[..., int], *, of_edges: bool) -> None:
    """A worker leaves this to its loader. Its own copy of a feature may be out of date, and can pass no gradient."""
    if not names:
        return
    is_deferred = _WHOLE.get() is not None and torch.utils.data.get_worker_info() is not None
    for kind, own in names.items() if isinstance(names, Mapping) else [(None, names)]:
        at = number_of(kind)
        frame = g._edge_frames[at] if of_edges else g._node_frames[at]
        for name in own:
            column = frame.columns[name] if name in frame else _of_whole(g, at, name, of_edges=of_edges)
            if isinstance(column, Rows):
                frame.columns[name] = column._replace(is_prefetched=True) if is_deferred else column.gather()


def _of_whole(g: DGLGraph, at: int, name: str, *, of_edges: bool) -> Rows:
    """A sample's rows of a feature that only the loader's graph has."""
    frame, id_name = (g._edge_frames[at], EID) if of_edges else (g._node_frames[at], NID)
    if (whole := _WHOLE.get()) is None or id_name not in frame:
        raise DGLError(f"the sample has no feature {name!r} to prefetch")
    source = whole._edges(g._types.edges[at]) if of_edges else whole._nodes(g._types.nodes[at])
    if name not in source:
        raise DGLError(f"the graph has no feature {name!r} to prefetch")
    ids = whole._ids(frame[id_name].to(whole.device, whole.idtype), "the sample's ids", source.size)
    return Rows(source[name], ids, g.device)
