"""Transforms as objects, for a dataset's `transform`."""

from collections.abc import Callable, Sequence

from tilesparse.dgl.base import DGLError, lacking
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.transforms.edits import add_self_loop, remove_self_loop


class BaseTransform:
    """A function from a graph to a graph."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Compose(BaseTransform):
    """Several, one after another."""

    def __init__(self, transforms: Sequence[Callable[[DGLGraph], DGLGraph]]) -> None:
        self.transforms = transforms

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for transform in self.transforms:
            g = transform(g)
        return g


class RemoveSelfLoop(BaseTransform):
    """For every type of edge that can have loops."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for etype in _square_types(g):
            g = remove_self_loop(g, etype)
        return g


class AddSelfLoop(BaseTransform):
    """For every type of edge that can have loops. Unless `allow_duplicate`, those that it had are removed first."""

    def __init__(
        self,
        allow_duplicate: bool = False,
        new_etypes: bool = False,
        edge_feat_names: Sequence[str] | None = None,
        fill_data: float | str = 1.0,
    ) -> None:
        if new_etypes:
            raise DGLError(lacking("AddSelfLoop(new_etypes=True)"))
        self.allow_duplicate, self.edge_feat_names, self.fill_data = allow_duplicate, edge_feat_names, fill_data

    def __call__(self, g: DGLGraph) -> DGLGraph:
        g = g if self.allow_duplicate else RemoveSelfLoop()(g)
        for etype in _square_types(g):
            g = add_self_loop(g, self.edge_feat_names, self.fill_data, etype)
        return g


def _square_types(g: DGLGraph) -> list[tuple[str, str, str]]:
    return [edge for edge in g.canonical_etypes if edge[0] == edge[2]]
