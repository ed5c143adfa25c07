"""The statistics of each node's incoming messages that `PNAConv` and `DGNConv` take."""

from functools import cached_property

import torch
from torch import Tensor

from tilesparse.dgl.ops.kernels import combine, reduce_messages
from tilesparse.dgl.relation import Relation

MOMENTS = {f"moment{order}": order for order in (3, 4, 5)}
STATISTICS = ("mean", "sum", "max", "min", "std", "var", *MOMENTS)
# For each, which eigenvector gives the direction, and whether it is the average along it or the derivative.
DIRECTIONAL = {f"dir{at + 1}-{kind}": (at, kind) for at in range(3) for kind in ("av", "dx")}
_TINY = 1e-30  # It keeps a root's gradient finite, and a quotient of zeros 0.


class Messages:
    """Wide messages that are `varying`, a row for each source or for each edge, plus a `shift` for each destination.

    The shift is applied to the statistics, so that messages which depend only on their ends are never formed. A node
    without edges gets zeros.
    """

    def __init__(self, relation: Relation, varying: Tensor, shift: Tensor | None, *, is_on_edges: bool) -> None:
        self._relation, self._varying, self._is_on_edges = relation, varying, is_on_edges
        self._degrees = relation.degrees("in").unsqueeze(1)
        if shift is not None and relation.has_unreached_nodes:
            shift = shift.masked_fill(self._degrees == 0, 0)
        self._shift = shift

    def statistic(self, name: str) -> Tensor:
        """One of `STATISTICS`."""
        if name == "mean":
            return self._shifted(self._mean)
        if name == "sum":
            return self._shifted(self._mean) * self._degrees
        if name == "var":
            return self._variance
        if name == "std":
            return (self._variance + _TINY).sqrt()
        if name in MOMENTS:
            return self._root_of_moment(MOMENTS[name])
        return self._shifted(self._reduce(name, self._varying))

    def directional(self, name: str, eigenvectors: Tensor, own: Tensor) -> Tensor:
        """One of `DIRECTIONAL`. A derivative is of the messages less the destination's `own` features."""
        (at, kind), relation = DIRECTIONAL[name], self._relation
        heights = eigenvectors[:, at, None]
        slopes = combine(relation, "sub", ("u", "v"), heights, heights)
        totals = reduce_messages(relation, "copy", "sum", None, slopes.abs()) + _TINY
        weights = combine(relation, "div", ("e", "v"), slopes.abs() if kind == "av" else slopes, totals)
        if self._is_on_edges:
            summed = reduce_messages(relation, "copy", "sum", None, self._varying * weights)
        else:
            summed = reduce_messages(relation, "mul", "sum", self._varying, weights)
        total_weights = reduce_messages(relation, "copy", "sum", None, weights)
        if kind == "av":
            return summed if self._shift is None else summed.addcmul(total_weights, self._shift)
        return summed.addcmul(total_weights, self._shifted(-own)).abs()

    def _reduce(self, reducer: str, values: Tensor) -> Tensor:
        on_nodes, on_edges = (None, values) if self._is_on_edges else (values, None)
        return reduce_messages(self._relation, "copy", reducer, on_nodes, on_edges)

    def _shifted(self, statistic: Tensor) -> Tensor:
        return statistic if self._shift is None else statistic + self._shift

    @cached_property
    def _mean(self) -> Tensor:
        return self._reduce("mean", self._varying)

    @cached_property
    def _variance(self) -> Tensor:
        return (self._reduce("mean", self._varying * self._varying) - self._mean * self._mean).relu()

    @cached_property
    def _deviations(self) -> Tensor:
        """For each edge. Sums of plain powers would not do for higher moments, whose roots magnify rounding."""
        return combine(self._relation, "sub", ("e" if self._is_on_edges else "u", "v"), self._varying, self._mean)

    def _root_of_moment(self, order: int) -> Tensor:
        deviations = self._deviations
        powers = deviations.pow(3) if order == 3 else deviations.pow(order - 2) * deviations.square()
        moments = reduce_messages(self._relation, "copy", "mean", None, powers)
        if order % 2:  # Two messages lie evenly about their mean, so all that was found for them is rounding.
            moments = moments.masked_fill(self._degrees <= 2, 0)
        return torch.sign(moments) * (moments.abs() + _TINY).pow(1 / order)
