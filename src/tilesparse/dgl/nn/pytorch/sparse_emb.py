"""An embedding table whose optimisers, in `dgl.optim`, touch only the rows that a step has used."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, lacking, refuse_other_names
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_tensor, extent
from tilesparse.dgl.nn.pytorch.replicas import copy_from_first_rank, rank_and_size

__getattr__ = refuse_other_names(__name__)
__all__ = ["NodeEmbedding"]


class NodeEmbedding:
    """A table of float32, which starts as zeros or as what `init_func` makes of them. It is not an `nn.Module`.

    Under `torch.distributed` every rank holds the whole table, starting from rank 0's, and an optimiser's step applies
    all ranks' gradients to each copy. All ranks must make the table, and call its `all_` methods, together.
    """

    store = partition = None  # DGL's, for tables that ranks share or split

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        name: str,
        init_func: Callable[[Tensor], Tensor | None] | None = None,
        device: Device = None,
        partition: None = None,
    ) -> None:
        if partition is not None:
            raise DGLError(lacking("NodeEmbedding's partition") + ". Every rank holds the whole table")
        self.num_embeddings, self.embedding_dim, self.name = num_embeddings, embedding_dim, name
        self.rank, self.world_size = rank_and_size()
        self.optm_state: tuple[Tensor, ...] | None = None
        self._trace: dict[int, tuple[Tensor, Tensor]] = {}  # by the identity of the rows
        place = "cpu" if device is None else device
        self.weight = torch.zeros(num_embeddings, embedding_dim, dtype=torch.float32, device=place)
        made = init_func(self.weight) if init_func is not None and self.rank <= 0 else None
        self.all_set_embedding(self.weight if made is None else made)

    def __call__(self, node_ids: Ids, device: Device = "cpu") -> Tensor:
        """These rows, on `device`. Their gradient is kept for the optimiser's next step."""
        shaped = node_ids if isinstance(node_ids, Tensor) else as_tensor(node_ids, "node_ids")
        ids = as_tensor(shaped.reshape(-1), "node_ids").to(self.weight.device, torch.int64, copy=True)
        if (end := extent(ids, "node_ids")) > self.num_embeddings:
            raise DGLError(f"node_ids must be below {self.num_embeddings}, got {end - 1}")
        rows = self.weight.index_select(0, ids).reshape(*shaped.shape, self.embedding_dim).to(device).detach()
        if torch.is_grad_enabled():
            rows.requires_grad_().register_post_accumulate_grad_hook(functools.partial(self._record, ids))
        return rows

    def _record(self, ids: Tensor, rows: Tensor) -> None:
        """Rows are traced only once they have a gradient, so that a lookup for evaluation holds no memory."""
        self._trace[id(rows)] = ids, rows

    @property
    def trace(self) -> list[tuple[Tensor, Tensor]]:
        """The ids and the rows of each lookup whose gradient awaits a step."""
        return list(self._trace.values())

    def reset_trace(self) -> None:
        """Forget those gradients."""
        for _, rows in self.trace:
            rows.grad = None
        self._trace.clear()

    def set_optm_state(self, state: Sequence[Tensor]) -> None:
        """An optimiser keeps its tensors here, each with a row for each embedding."""
        self.optm_state = tuple(state)

    def all_set_embedding(self, values: Tensor) -> None:
        """Overwrite the table, on every rank with rank 0's `values`."""
        self._overwrite(self.weight, values)

    def all_get_embedding(self) -> Tensor:
        """The table on the host. If it is there already, this is no copy."""
        return self.weight.cpu()

    def _all_get_optm_state(self) -> tuple[Tensor, ...]:
        return tuple(each.cpu() for each in self.optm_state or ())

    def _all_set_optm_state(self, states: Sequence[Tensor]) -> None:
        own = self.optm_state or ()
        if len(states) != len(own):
            raise DGLError(f"the optimiser of {self.name!r} has {len(own)} tensors of state, got {len(states)}")
        for tensor, values in zip(own, states, strict=True):
            self._overwrite(tensor, values)

    @torch.no_grad()
    def _overwrite(self, tensor: Tensor, values: Tensor) -> None:
        if values.shape != tensor.shape:
            raise DGLError(f"{self.name!r} needs values of shape {tuple(tensor.shape)}, got {tuple(values.shape)}")
        copy_from_first_rank(tensor.copy_(values), self.world_size)
