"""A graph's features, their initialisers and their scopes."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Self

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame, Scheme
from tilesparse.dgl.graph_parts.views import FeatureView, NodeView, data_of
from tilesparse.dgl.hints import EType
from tilesparse.dgl.init import Initializer
from tilesparse.dgl.schema import Schema


class Features(Schema):
    """The part of `DGLGraph` that offers the features."""

    # Inside `local_scope`, the graph with the features that its end restores.
    _outer: "Features | None" = None

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle is in no scope."""
        return {name: value for name, value in vars(self).items() if name != "_outer"}

    @property
    def ndata(self) -> FeatureView:
        """The nodes' features. With several types, each is a dictionary by type."""
        return data_of(self._types.nodes, self._nodes)

    @property
    def srcdata(self) -> FeatureView:
        """The source nodes' features."""
        return data_of(self.srctypes, self._sources)

    @property
    def dstdata(self) -> FeatureView:
        """The destination nodes' features."""
        return data_of(self.dsttypes, self._destinations)

    @property
    def edata(self) -> FeatureView:
        """The edges' features, in the order of their ids. With several types, each is a dictionary by triple."""
        return data_of(self._types.edges, self._edges)

    @property
    def nodes(self) -> NodeView:
        """`nodes(ntype)` lists their ids. `nodes[ntype].data` has their features, and `nodes[ids].data` some rows."""
        return NodeView(self, self._nodes)

    @property
    def srcnodes(self) -> NodeView:
        """`nodes`, among the source types."""
        return NodeView(self, self._sources)

    @property
    def dstnodes(self) -> NodeView:
        """`nodes`, among the destination types."""
        return NodeView(self, self._destinations)

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        """Each feature's shape for one node, and its type."""
        return self._nodes(ntype).schemes()

    def edge_attr_schemes(self, etype: EType = None) -> dict[str, Scheme]:
        """Each feature's shape for one edge, and its type."""
        return self._edges(etype).schemes()

    def set_n_initializer(self, initializer: Initializer, field: str | None = None, ntype: str | None = None) -> None:
        """Take the rows that nothing sets from `initializer(shape, dtype, ctx, id_range)`, for one feature or all.

        Those are the rows of added nodes, of the other nodes when only some get a new feature, and of the nodes for
        which a user's reduce function has no message. By default they are zeros.
        """
        _set_initializer(self._nodes(ntype), initializer, field)

    def set_e_initializer(self, initializer: Initializer, field: str | None = None, etype: EType = None) -> None:
        """`set_n_initializer` for the edges."""
        _set_initializer(self._edges(etype), initializer, field)

    def clone(self) -> Self:
        """A graph that shares this one's edges and tensors. Setting a feature of one leaves the other as it is."""
        other = copy.copy(self)
        other._node_frames = [each.copy() for each in self._node_frames]
        other._edge_frames = [each.copy() for each in self._edge_frames]
        return other

    local_var = clone

    @contextlib.contextmanager
    def local_scope(self) -> Iterator[None]:
        """Forget at the end whatever features were set or removed. Nodes and edges stay added or removed."""
        outer, inner = copy.copy(self), self.clone()
        outer._outer, self._outer = self._outer, outer
        self._node_frames, self._edge_frames = inner._node_frames, inner._edge_frames
        try:
            yield
        finally:
            self._node_frames, self._edge_frames, self._outer = outer._node_frames, outer._edge_frames, outer._outer


def _set_initializer(frame: Frame, initializer: Initializer, field: str | None) -> None:
    if not callable(initializer):
        raise DGLError(f"initializer must be a function of (shape, dtype, ctx, id_range), got {initializer!r}")
    frame.initializers = {**frame.initializers, field: initializer}
