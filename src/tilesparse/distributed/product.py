"""Distributed SpMM on one rank: the halo exchange and the local products, for a matrix and for its transpose."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named, framework_of
from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.frameworks.autodiff import OPERAND_KINDS, Arrays, ArrayType, Traced, Wanted
from tilesparse.frameworks.handles import Handle, resolve_handle
from tilesparse.ops.executor import HOST, Executor
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream, first_given, like
from tilesparse.ops.products.spmm import spmm

if TYPE_CHECKING:
    from tilesparse.distributed.ranks import Ranks


@dataclass(eq=False)
class RankPart:
    """A rank's rows as two matrices: `local` over the columns that it owns, and `remote` over those that it fetches.

    `gather` is a selection matrix: `gather @ X` is the rows to send. In a transposed product, its transpose
    scatter-adds the partial sums that come back.
    """

    ranks: "Ranks"
    name: str  # identifies the partition, and is the same on every rank
    local: Operand
    remote: Operand
    gather: Operand
    send_counts: list[int]
    fetch_counts: list[int]


class DistributedOperand:
    """The operand of `DistributedSpmm`: a rank's part, and whether it is transposed."""

    def __init__(self, part: RankPart, handle: Handle | None, is_transposed: bool) -> None:
        self.part, self.handle, self.is_transposed = part, handle, is_transposed
        self.local = part.local.transposed() if is_transposed else part.local
        self.shape, self.nnz, self.backend = self.local.shape, self.local.nnz, self.local.backend

    def transposed(self) -> "DistributedOperand":
        return DistributedOperand(self.part, self.handle, not self.is_transposed)

    def traced(self, *, is_exported: bool) -> Traced:
        if is_exported:
            raise TypeError("a DistributedMatrix belongs to its process group, so its products cannot be exported")
        return Traced("distributed", self.handle.array, self.is_transposed, self.shape, 0)  # type: ignore[union-attr]


@dataclass(frozen=True)
class DistributedSpmm(Primitive[DistributedOperand, Tensor]):
    def run(self, operand: DistributedOperand, arrays: Arrays) -> Tensor:
        """Every rank takes part in the exchange, even one without rows."""
        return self.forward(HOST, operand, first_given(*arrays))  # Each local product finds its own executor.

    def forward(self, on: Executor, A: DistributedOperand, x: Tensor) -> Tensor:
        framework, part, trailing = framework_of(x), A.part, tuple(x.shape[1:])
        description = f"X of shape ({', '.join(map(str, ('n', *trailing)))}) and type {framework.type_name(x)}"
        with part.ranks.lock_for_product(f"D{'.T' * A.is_transposed} @ {description} for partition {part.name}"):
            y: Tensor = _exchange_and_multiply(framework, A, x.reshape(x.shape[0], math.prod(trailing)))
        return y.reshape(A.shape[0], *trailing)

    def result_types(self, A: DistributedOperand, x: Tensor) -> list[ArrayType]:
        return [like(x, A.shape[0], *x.shape[1:])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return (False,)

    def backward(self, up: Upstream, A: DistributedOperand, x: Tensor) -> Arrays:
        return (self.apply(A.transposed(), up.gradient),)


def _exchange_and_multiply(framework: Framework, A: DistributedOperand, x: Any) -> Any:
    """Messages travel while the local part is multiplied. A half type is rounded once, at the end."""
    part, element = A.part, framework.type_name(x)

    def widened(dense: Any) -> Any:
        return framework.cast(dense, sum_type_name(element))

    def times(operand: Operand, dense: Any) -> Any:
        return spmm(framework, operand.with_forced_backend(framework), None, dense)

    if A.is_transposed:
        x, halo = widened(x), part.gather.transposed()
        finish = _swap(part.ranks, times(part.remote.transposed(), x), part.fetch_counts, part.send_counts)
    else:
        halo = part.remote
        finish = _swap(part.ranks, times(part.gather, x), part.send_counts, part.fetch_counts)
    try:
        y = times(A.local, widened(x))
    finally:
        fetched = finish()  # Whatever happens, the buffers must outlive the messages.
    with np.errstate(all="ignore"):
        if halo.nnz:
            y += times(halo, widened(fetched))
        return framework.cast(y, element)


def _swap(ranks: "Ranks", outgoing: Any, send_counts: list[int], fetch_counts: list[int]) -> Any:
    """Start `Ranks.exchange` for an array or a tensor. NumPy arrays travel as bytes, as PyTorch lacks some types."""
    if not isinstance(outgoing, np.ndarray):
        return ranks.exchange(outgoing.contiguous(), send_counts, fetch_counts)
    finish = ranks.exchange(framework_named("torch").from_numpy(outgoing.view(np.uint8)), send_counts, fetch_counts)
    return lambda: finish().numpy().view(outgoing.dtype)


OPERAND_KINDS["distributed"] = lambda traced: DistributedOperand(
    resolve_handle(int(traced.array)), None, traced.is_transposed
)
