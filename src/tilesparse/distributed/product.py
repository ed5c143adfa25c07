"""One rank's side of Y = A X, and of its transpose, which is its gradient."""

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
class Share:
    """A rank's rows as two matrices: `local` over its own columns, and `remote` over those that it fetches.

    `pick` is a pattern whose product is the rows to send, and whose transpose adds up what comes back for them.
    """

    ranks: "Ranks"
    name: str  # the same on every rank
    local: Operand
    remote: Operand
    pick: Operand
    send_counts: list[int]
    fetch_counts: list[int]


class Side:
    """The primitive's operand: a share, and which way round it stands."""

    def __init__(self, share: Share, handle: Handle | None, is_transposed: bool) -> None:
        self.share, self.handle, self.is_transposed = share, handle, is_transposed
        self.local = share.local.transposed() if is_transposed else share.local
        self.shape, self.nnz, self.backend = self.local.shape, self.local.nnz, self.local.backend

    def transposed(self) -> "Side":
        return Side(self.share, self.handle, not self.is_transposed)

    def traced(self, *, is_exported: bool) -> Traced:
        if is_exported:
            raise TypeError("a DistributedMatrix belongs to its process group, so its products cannot be exported")
        return Traced("share", self.handle.array, self.is_transposed, self.shape, 0)  # type: ignore[union-attr]


@dataclass(frozen=True)
class DistributedSpmm(Primitive[Side, Tensor]):
    def run(self, operand: Side, arrays: Arrays) -> Tensor:
        """Every rank takes part in the exchange, even one without rows."""
        return self.forward(HOST, operand, first_given(*arrays))  # Each local product finds its own executor.

    def forward(self, on: Executor, side: Side, x: Tensor) -> Tensor:
        framework, share, trailing = framework_of(x), side.share, tuple(x.shape[1:])
        operand = f"X of shape ({', '.join(map(str, ('n', *trailing)))}) and type {framework.type_name(x)}"
        with share.ranks.taking(f"D{'.T' * side.is_transposed} @ {operand} for partition {share.name}"):
            y: Tensor = _exchange_and_multiply(framework, side, x.reshape(x.shape[0], math.prod(trailing)))
        return y.reshape(side.shape[0], *trailing)

    def result_types(self, side: Side, x: Tensor) -> list[ArrayType]:
        return [like(x, side.shape[0], *x.shape[1:])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return (False,)

    def backward(self, up: Upstream, side: Side, x: Tensor) -> Arrays:
        return (self.apply(side.transposed(), up.gradient),)


def _exchange_and_multiply(framework: Framework, side: Side, x: Any) -> Any:
    """Messages travel while the local part is multiplied. A half type is rounded once, at the end."""
    share, element = side.share, framework.type_name(x)

    def widened(dense: Any) -> Any:
        return framework.cast(dense, sum_type_name(element))

    def times(operand: Operand, dense: Any) -> Any:
        return spmm(framework, operand.with_forced_backend(framework), None, dense)

    if side.is_transposed:
        x, last = widened(x), share.pick.transposed()
        finish = _swap(share.ranks, times(share.remote.transposed(), x), share.fetch_counts, share.send_counts)
    else:
        last = share.remote
        finish = _swap(share.ranks, times(share.pick, x), share.send_counts, share.fetch_counts)
    try:
        y = times(side.local, widened(x))
    finally:
        fetched = finish()  # Whatever happens, the buffers must outlive the messages.
    with np.errstate(all="ignore"):
        if last.nnz:
            y += times(last, widened(fetched))
        return framework.cast(y, element)


def _swap(ranks: "Ranks", outgoing: Any, send_counts: list[int], fetch_counts: list[int]) -> Any:
    """NumPy's arrays travel as bytes, since PyTorch lacks some of their types."""
    if not isinstance(outgoing, np.ndarray):
        return ranks.swap(outgoing.contiguous(), send_counts, fetch_counts)
    finish = ranks.swap(framework_named("torch").from_numpy(outgoing.view(np.uint8)), send_counts, fetch_counts)
    return lambda: finish().numpy().view(outgoing.dtype)


OPERAND_KINDS["share"] = lambda traced: Side(resolve_handle(int(traced.array)), None, traced.is_transposed)
