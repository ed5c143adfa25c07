"""Batches of nodes or edges of one large graph, sampled here or in workers."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, LackingError, lacking
from tilesparse.dgl.dataloading.batches import Batches
from tilesparse.dgl.frames import Frame, Rows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import as_idtype, as_tensor, pointers


class _Sampling:
    """A dataset whose keys are batches."""

    def __init__(self, graph: DGLGraph, indices: Any, sampler: Any) -> None:
        self.graph, self.sampler, self.kinds = graph, sampler, list(indices) if isinstance(indices, Mapping) else None
        given = indices.values() if isinstance(indices, Mapping) else [indices]
        parts = [as_idtype(as_tensor(each, "indices"), graph.idtype, "indices").to(graph.device) for each in given]
        self.ids, self.ends = torch.cat(parts), pointers(torch.tensor([*map(len, parts)], device=graph.device))[1:]

    def __getitem__(self, places: Any) -> Any:
        places = torch.from_numpy(places).to(self.graph.device)
        seeds: Any = self.ids[places]
        if self.kinds is not None:
            kind_of = torch.searchsorted(self.ends, places, right=True)
            seeds = {kind: own for at, kind in enumerate(self.kinds) if len(own := seeds[kind_of == at])}
        found = self.sampler.sample(self.graph, seeds)
        if torch.utils.data.get_worker_info() is None:
            return found
        # Features that nobody has read go back as references to the graph's frames, and not as rows.
        owners = {
            (id(column), name): at
            for at, frame in enumerate(_frames(self.graph))
            for name, column in frame.columns.items()
        }
        return _map(
            found, lambda item: _swap_sources(item, lambda name, source: owners.get((id(source), name), source))
        )

    def __len__(self) -> int:
        return len(self.ids)


class DataLoader(torch.utils.data.DataLoader[Any]):
    """Yields what `graph_sampler.sample` gives for each batch of `indices`, which are ids or ids by type, on `device`.

    Other arguments, such as `num_workers`, are PyTorch's.
    """

    def __init__(
        self,
        graph: DGLGraph,
        indices: Any,
        graph_sampler: Any,
        device: Any = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Any = None,
        **kwargs: Any,
    ) -> None:
        absent = {
            "use_prefetch_thread": use_prefetch_thread,
            "use_alternate_streams": use_alternate_streams,
            "pin_prefetcher": pin_prefetcher,
            "use_uva": use_uva,
            "gpu_cache": gpu_cache,
        }
        for name, value in absent.items():
            if value:
                raise DGLError(lacking(f"the DataLoader's {name}"))
        if batch_size < 1:
            raise DGLError(f"batch_size must be positive, got {batch_size}")
        if kwargs.get("num_workers"):
            _prepare_for_workers(graph)
        self.graph, self.indices, self.graph_sampler = graph, indices, graph_sampler
        self.device, self._moves = graph.device if device is None else torch.device(device), device is not None
        self.use_ddp, self.shuffle = use_ddp, shuffle
        self._sampling = _Sampling(graph, indices, graph_sampler)
        self._batches = Batches(
            len(self._sampling),
            batch_size,
            drop_last=drop_last,
            shuffle=shuffle,
            generator=kwargs.get("generator"),
            ddp_seed=ddp_seed if use_ddp else None,
        )
        super().__init__(self._sampling, batch_size=None, sampler=self._batches, collate_fn=_unchanged, **kwargs)  # type: ignore[arg-type]

    def set_epoch(self, epoch: int) -> None:
        """Under `use_ddp`, choose the order of the next pass."""
        if not self.use_ddp:
            raise DGLError("set_epoch is for a loader with use_ddp=True")
        self._batches.epoch = epoch

    def __getattr__(self, name: str) -> NoReturn:
        raise LackingError(lacking(f"DataLoader.{name}"))

    def __iter__(self) -> Any:
        if self.num_workers:  # A worker's ids must be the graph's own, and not those of one that it is part of.
            for frame in _frames(self.graph):
                frame.update(dict(frame))
        return map(self._arrived, super().__iter__())

    def _arrived(self, found: Any) -> Any:
        def source_of(name: Any, owner: Any) -> Any:
            return _frames(self.graph)[owner].get(name) if isinstance(owner, int) else owner

        found = _map(found, lambda item: _swap_sources(item, source_of)) if self.num_workers else found
        return _map(found, lambda item: item.to(self.device)) if self._moves else found


def _prepare_for_workers(graph: DGLGraph) -> None:
    """Derive the structure and load the kernels once, and not in every worker of every epoch."""
    if graph.device.type != "cpu":
        raise DGLError(f"workers need a graph on the cpu, got one on {graph.device}")
    for relation in graph._relations:
        rows = graph._count_to(min(relation.num_dst, 1))
        for matrix in [relation.matrix, *([relation.by_destination[0]] if graph.is_homogeneous else [])]:
            ts.to_block(matrix, rows, ts.sample_rows(matrix, rows, 1, seed=0).entry_ids)


def _unchanged(found: Any) -> Any:
    return found


def _map(found: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to every graph and tensor inside lists, tuples and dictionaries."""
    if isinstance(found, (DGLGraph, Tensor)):
        return function(found)
    if isinstance(found, dict):
        return {key: _map(each, function) for key, each in found.items()}
    if isinstance(found, (list, tuple)):
        return getattr(found, "_make", type(found))(_map(each, function) for each in found)
    return found


def _frames(graph: DGLGraph) -> list[Frame]:
    return [*graph._node_frames, *graph._edge_frames]


def _swap_sources(item: Any, swap: Callable[[Any, Any], Any]) -> Any:
    """Give each feature that is still to be gathered another source. If that is None, the feature is dropped."""
    for frame in _frames(item) if isinstance(item, DGLGraph) else ():
        for name, column in list(frame.columns.items()):
            if isinstance(column, Rows):
                frame.columns[name] = column._replace(source=(source := swap(name, column.source)))
                if source is None:
                    del frame[name]
    return item
