"""Taking edges out of a sample."""

from collections.abc import Sequence
from typing import overload

import torch
from torch import Tensor

from tilesparse.dgl.base import EID, DGLError, refuse_other_names
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import as_tensor
from tilesparse.dgl.sampling.hints import Edges
from tilesparse.dgl.schema import by_type
from tilesparse.dgl.subgraphs import with_edges

__getattr__ = refuse_other_names(__name__)
__all__ = ["EidExcluder"]


class EidExcluder:
    """Called with a sample, it gives that without the edges whose `edata[EID]` is among `exclude_eids`.

    With `weights`, a tensor for each type of edge, it gives those of the remaining edges too. An empty one stays empty.
    """

    def __init__(self, exclude_eids: Edges) -> None:
        self.exclude_eids = exclude_eids

    @overload
    def __call__(self, frontier: DGLGraph) -> DGLGraph: ...
    @overload
    def __call__(self, frontier: DGLGraph, weights: Sequence[Tensor]) -> tuple[DGLGraph, list[Tensor]]: ...
    def __call__(
        self, frontier: DGLGraph, weights: Sequence[Tensor] | None = None
    ) -> DGLGraph | tuple[DGLGraph, list[Tensor]]:
        frames = frontier._edge_frames
        kept = [frontier._count_to(frame.size) for frame in frames]
        for at, ids in by_type(self.exclude_eids, frontier.get_etype_id).items():
            if EID not in frames[at]:
                raise DGLError("the sample must have its edges' old ids in edata[dgl.EID]")
            barred = as_tensor(ids, "exclude_eids").to(frontier.device)
            kept[at] = kept[at][torch.isin(frames[at][EID], barred, invert=True)]
        rest = with_edges(frontier, kept, store_ids=False)
        if weights is None:
            return rest
        if len(weights) != len(frames) or any(
            len(own) not in (0, frame.size) for own, frame in zip(weights, frames, strict=True)
        ):
            raise DGLError("weights must have a tensor for each type of edge, with a row for each edge or empty")
        return rest, [own[ids] if len(own) else own for own, ids in zip(weights, kept, strict=True)]
