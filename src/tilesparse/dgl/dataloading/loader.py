"""Batches of nodes or edges of one large graph, sampled here or in workers."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn, Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tilesparse.dgl.base import DGLError, LackingError, lacking
from tilesparse.dgl.dataloading.batches import Batches
from tilesparse.dgl.dataloading.prefetch import sampling_from
from tilesparse.dgl.dataloading.samplers import Sampler
from tilesparse.dgl.frames import Frame, Rows
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Device
from tilesparse.dgl.ids import as_idtype, as_tensor, pointers
from tilesparse.dgl.sampling.hints import Edges, Nodes
from tilesparse.dgl.transforms.common import check_count

__all__ = ["DataLoader"]

Source = Tensor | int  # of a feature's rows. Between processes, it is the number of one of the graph's frames.


class Samples(Protocol):
    """A sampler, which need not derive from `Sampler`."""

    @property
    def sample(self) -> Callable[..., object]: ...


class _Sampling:
    """A dataset whose keys are batches."""

    def __init__(
        self, graph: DGLGraph, indices: Nodes | Edges, sampler: Samples, batches_of: Callable[[int], Batches]
    ) -> None:
        self.graph, self.sampler, self.kinds = graph, sampler, list(indices) if isinstance(indices, Mapping) else None
        if isinstance(indices, (Tensor, np.ndarray)) and indices.ndim > 1:
            parts = [torch.as_tensor(indices, device=graph.device)]
        else:
            given = (list(indices.values()) or [[]]) if isinstance(indices, Mapping) else [indices]
            parts = [as_idtype(as_tensor(each, "indices"), graph.idtype, "indices").to(graph.device) for each in given]
        self.ids, self.ends = torch.cat(parts), pointers(torch.tensor([*map(len, parts)], device=graph.device))[1:]
        self.batches = batches_of(len(self.ids))

    def __getitem__(self, batch: NDArray[np.int64]) -> object:
        places = torch.from_numpy(batch).to(self.graph.device)
        ids = self.ids[places]
        seeds: object = ids
        if self.kinds is not None:
            kind_of = torch.searchsorted(self.ends, places, right=True)
            seeds = {kind: own for at, kind in enumerate(self.kinds) if len(own := ids[kind_of == at])}
        with sampling_from(self.graph):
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
        return len(self.batches)


class DataLoader(torch.utils.data.DataLoader[object]):
    """Yields what `graph_sampler.sample` gives for each batch of `indices`, which are ids or ids by type, on `device`.

    For a sampler of your own, `indices` may also be a matrix, such as pairs of nodes, whose rows are batched.

    Other arguments, such as `num_workers`, are PyTorch's. Those from `use_prefetch_thread` to `gpu_cache` concern DGL's
    speed, and change nothing, except that `use_uva` makes CUDA the default device where there is one.
    """

    def __init__(
        self,
        graph: DGLGraph,
        indices: Nodes | Edges,
        graph_sampler: Samples,
        device: Device = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        del use_prefetch_thread, use_alternate_streams, pin_prefetcher, gpu_cache
        batch_size = check_count(batch_size, "batch_size", least=1)
        for name in ("sampler", "batch_sampler", "collate_fn"):
            if kwargs.pop(name, None) is not None:
                raise DGLError(
                    f"DataLoader takes no {name}: it batches indices itself, and gives them to graph_sampler"
                )
        if kwargs.get("num_workers"):
            _prepare_for_workers(graph, graph_sampler)
        if device is None and use_uva and torch.cuda.is_available():
            device = torch.device("cuda", torch.cuda.current_device())
        self.graph, self.indices, self.graph_sampler = graph, indices, graph_sampler
        self.device, self._moves = graph.device if device is None else torch.device(device), device is not None
        self.use_ddp, self.ddp_seed, self.use_uva, self.shuffle = use_ddp, ddp_seed, use_uva, shuffle
        batches_of = functools.partial(
            Batches,
            size=batch_size,
            drop_last=drop_last,
            shuffle=shuffle,
            generator=kwargs.get("generator"),
            ddp_seed=ddp_seed if use_ddp else None,
        )
        sampling = _Sampling(graph, indices, graph_sampler, batches_of)
        self._batches = sampling.batches
        super().__init__(sampling, batch_size=None, sampler=self._batches, collate_fn=_unchanged, **kwargs)  # type: ignore[arg-type]

    def set_epoch(self, epoch: int) -> None:
        """Under `use_ddp`, choose the order of the next pass."""
        if not self.use_ddp:
            raise DGLError("set_epoch is for a loader with use_ddp=True")
        self._batches.epoch = epoch

    def enable_cpu_affinity(
        self,
        loader_cores: Sequence[int] | None = None,
        compute_cores: Sequence[int] | None = None,
        verbose: bool = True,
    ) -> AbstractContextManager[None]:
        """A context that changes nothing: processes stay on the cores that the operating system gives them."""
        del loader_cores, compute_cores, verbose
        return nullcontext()

    def __getattr__(self, name: str) -> NoReturn:
        raise LackingError(lacking(f"DataLoader.{name}"))

    def __iter__(self) -> Iterator[object]:  # type: ignore[override]
        if self.num_workers:  # A worker's ids must be the graph's own, and not those of one that it is part of.
            for frame in _frames(self.graph):
                frame.update(dict(frame))
        return map(self._arrived, super().__iter__())

    def _arrived(self, found: object) -> object:
        def source_of(name: str, owner: Source) -> Source | None:
            return _frames(self.graph)[owner].get(name) if isinstance(owner, int) else owner

        if self.num_workers:
            found = _map(found, lambda item: _with_prefetched(_swap_sources(item, source_of)))
        return _map(found, lambda item: item.to(self.device)) if self._moves else found


def _prepare_for_workers(graph: DGLGraph, sampler: Samples) -> None:
    """Derive the structure and load the kernels once, and not in every worker of every epoch."""
    if graph.device.type != "cpu":
        raise DGLError(f"workers need a graph on the cpu, got one on {graph.device}")
    (sampler if isinstance(sampler, Sampler) else Sampler())._prepare(graph)


def _unchanged(found: object) -> object:
    return found


def _map(found: object, function: Callable[[DGLGraph | Tensor], DGLGraph | Tensor]) -> object:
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


def _swap_sources(item: DGLGraph | Tensor, swap: Callable[[str, Source], Source | None]) -> DGLGraph | Tensor:
    """Give each feature that is still to be gathered another source. If that is None, the feature is dropped."""
    for frame in _frames(item) if isinstance(item, DGLGraph) else ():
        for name, column in list(frame.columns.items()):
            if isinstance(column, Rows):
                if (source := swap(name, column.source)) is None:
                    del frame[name]
                else:
                    frame.columns[name] = column._replace(source=cast(Tensor, source))
    return item


def _with_prefetched(item: DGLGraph | Tensor) -> DGLGraph | Tensor:
    """Gather the features that a worker's sampler named for prefetching."""
    for frame in _frames(item) if isinstance(item, DGLGraph) else ():
        for name, column in frame.columns.items():
            if isinstance(column, Rows) and column.is_prefetched:
                frame.columns[name] = column.gather()
    return item
