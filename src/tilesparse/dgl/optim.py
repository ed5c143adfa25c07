"""Optimisers for `NodeEmbedding`. A step costs as much as the rows that it changes, whatever the table's size."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.nn.pytorch.replicas import rows_of_all_ranks
from tilesparse.dgl.nn.pytorch.sparse_emb import NodeEmbedding

__getattr__ = refuse_other_names(__name__)
__all__ = ["SparseAdagrad", "SparseAdam", "SparseGradOptimizer"]


class Options(TypedDict, total=False):
    lr: float
    betas: tuple[float, float]
    eps: float


class State(TypedDict):
    state: Mapping[str, Sequence[Tensor]]  # by each embedding's name
    param_groups: list[Options]


class SparseGradOptimizer(ABC):
    """What the optimisers share. A row's gradient is the mean over its lookups, on all ranks, since the last step.

    Under `torch.distributed`, all ranks must make the optimiser, and call `step` and `load_state_dict`, together.
    """

    def __init__(self, params: Iterable[NodeEmbedding], lr: float) -> None:
        self._params = list(params)
        if not self._params or not all(isinstance(each, NodeEmbedding) for each in self._params):
            raise DGLError("params must be a list of one or more dgl.nn.NodeEmbedding")
        self._options: Options = {"lr": lr}
        for emb in self._params:  # Ranks may have filled their copies of `weight` differently.
            emb.all_set_embedding(emb.weight)

    @abstractmethod
    def setup(self, params: Iterable[NodeEmbedding]) -> None:
        """Give each embedding its initial state."""

    @abstractmethod
    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Change the rows `idx`, which may repeat, given a gradient for each."""

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients that have arrived since the last step, and forget them."""
        for emb in self._params:
            ids, grads = [emb.weight.new_empty(0, dtype=torch.int64)], [emb.weight[:0]]
            for own, rows in emb.trace:
                if rows.grad is not None:
                    ids.append(own)
                    grads.append(rows.grad.flatten(0, -2) if rows.ndim > 1 else rows.grad[None])
            emb.reset_trace()
            idx = rows_of_all_ranks(torch.cat(ids), emb.world_size)
            if len(idx):
                grad = torch.cat([each.to(emb.weight.device) for each in grads])
                self.update(idx, rows_of_all_ranks(grad, emb.world_size), emb)

    def zero_grad(self) -> None:
        """Forget the gradients that have arrived. Lookups whose backward pass is still to come will count."""
        for emb in self._params:
            emb.reset_trace()

    @property
    def param_groups(self) -> list[Options]:
        """One group for all embeddings. Writing to it changes the later steps."""
        return [self._options]

    def state_dict(self, **kwargs: object) -> State:
        """Each embedding's state under its name, and the options."""
        state = {emb.name: emb._all_get_optm_state() for emb in self._params}
        if len(state) < len(self._params):
            raise DGLError("the state is stored by each embedding's name, so their names must differ")
        return {"state": state, "param_groups": [self._options.copy()]}

    def load_state_dict(self, state_dict: State, **kwargs: object) -> None:
        if missing := [emb.name for emb in self._params if emb.name not in state_dict["state"]]:
            raise DGLError(f"state_dict has no state for the embedding {missing[0]!r}")
        for emb in self._params:
            emb._all_set_optm_state(state_dict["state"][emb.name])
        self._options.update(state_dict["param_groups"][0])


class SparseAdagrad(SparseGradOptimizer):
    """Duchi et al.'s Adagrad. As in DGL, `eps` is added under the root."""

    def __init__(self, params: Iterable[NodeEmbedding], lr: float, eps: float = 1e-10) -> None:
        super().__init__(params, lr)
        self._options["eps"] = eps
        self.setup(self._params)

    def setup(self, params: Iterable[NodeEmbedding]) -> None:
        for emb in params:
            emb.set_optm_state([torch.zeros_like(emb.weight)])

    @torch.no_grad()
    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        (squares,) = emb.optm_state or ()
        rows, grad = _mean_by_row(idx, grad, emb)
        total = squares.index_select(0, rows).addcmul_(grad, grad)
        squares.index_copy_(0, rows, total)
        _descend(emb, rows, grad, total.add_(self._options["eps"]).sqrt_(), self._options["lr"])


class SparseAdam(SparseGradOptimizer):
    """Kingma and Ba's Adam, in which each row counts its own steps.

    The moments are stored in `dtype`, float32 or float16, on the table's device. `use_uva` has no effect.
    """

    def __init__(
        self,
        params: Iterable[NodeEmbedding],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-08,
        use_uva: bool | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        if dtype not in (torch.float16, torch.float32):
            raise DGLError(f"dtype must be torch.float16 or torch.float32, got {dtype}")
        super().__init__(params, lr)
        self._options.update({"betas": (betas[0], betas[1]), "eps": eps})
        self._dtype = dtype
        self.setup(self._params)

    def setup(self, params: Iterable[NodeEmbedding]) -> None:
        for emb in params:
            steps = emb.weight.new_zeros(emb.num_embeddings, dtype=torch.int32)
            emb.set_optm_state([steps, *(torch.zeros_like(emb.weight, dtype=self._dtype) for _ in range(2))])

    @torch.no_grad()
    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        (steps, means, squares), (beta1, beta2) = emb.optm_state or (), self._options["betas"]
        rows, grad = _mean_by_row(idx, grad, emb)
        step = steps.index_select(0, rows) + 1
        mean = means.index_select(0, rows).float().lerp_(grad, 1 - beta1)
        square = squares.index_select(0, rows).float().mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        for table, new in ((steps, step), (means, mean), (squares, square)):
            table.index_copy_(0, rows, new.to(table.dtype))
        # Both moments start at zero, and so fall short by these factors.
        mean, square = mean.div_(1 - beta1 ** step[:, None]), square.div_(1 - beta2 ** step[:, None])
        _descend(emb, rows, mean, square.sqrt_().add_(self._options["eps"]), self._options["lr"])


def _mean_by_row(idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> tuple[Tensor, Tensor]:
    """The distinct rows and their mean gradients. The sum has a fixed order, so all ranks get the same bits."""
    rows, places, counts = idx.to(emb.weight.device, torch.int64).unique(return_inverse=True, return_counts=True)
    grad = grad.to(emb.weight)
    if not grad.is_cpu:  # There PyTorch adds atomically, in any order.
        return rows, ts.scatter(grad, places, len(rows), reduce="mean")
    return rows, grad.new_zeros(len(rows), grad.shape[1]).index_add_(0, places, grad).div_(counts[:, None])


def _descend(emb: NodeEmbedding, rows: Tensor, direction: Tensor, scale: Tensor, lr: float) -> None:
    emb.weight.index_copy_(0, rows, emb.weight.index_select(0, rows).addcdiv_(direction, scale, value=-lr))
