"""Batches of small graphs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch.utils.data import Dataset, DistributedSampler, default_collate

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.batching import batch
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["GraphCollator", "GraphDataLoader"]

Item = TypeVar("Item")


class GraphCollator:
    """What a `GraphDataLoader` collates with by default."""

    def collate(self, items: Sequence[object]) -> object:
        """Graphs become one by `batch`, and the rest as in PyTorch, also inside sequences and dictionaries."""
        return _collate(items)


class GraphDataLoader(torch.utils.data.DataLoader[Item]):
    """PyTorch's loader, in which graphs are collated by `batch`. With `use_ddp`, each process has its share."""

    def __init__(
        self,
        dataset: Dataset[Item],
        collate_fn: Callable[[list[Item]], object] | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.use_ddp = use_ddp
        if use_ddp:
            shuffle, drop_last = kwargs.pop("shuffle", False), kwargs.get("drop_last", False)
            kwargs["sampler"] = DistributedSampler(dataset, shuffle=shuffle, seed=ddp_seed, drop_last=drop_last)
        is_batched = kwargs.get("batch_size", 1) is not None or kwargs.get("batch_sampler") is not None
        super().__init__(dataset, collate_fn=collate_fn or (_collate if is_batched else None), **kwargs)

    def set_epoch(self, epoch: int) -> None:
        """Under `use_ddp`, choose the order of the next pass."""
        if not isinstance(self.sampler, DistributedSampler):
            raise DGLError("set_epoch is for a loader with use_ddp=True")
        self.sampler.set_epoch(epoch)


def _collate(items: Sequence[Any]) -> object:
    """The items are all of the first one's type."""
    first = items[0]
    if isinstance(first, DGLGraph):
        return batch(items)
    if isinstance(first, Mapping):
        return {key: _collate([item[key] for item in items]) for key in first}
    if isinstance(first, Sequence) and not isinstance(first, (str, bytes)):
        return getattr(first, "_make", list)([*map(_collate, zip(*items, strict=True))])
    return default_collate(list(items))
