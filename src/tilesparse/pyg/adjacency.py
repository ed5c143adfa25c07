"""A graph's matrix, which plans itself once it has been used often enough to repay that."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.memo import Memo, memo_of

# A plan costs about ten wide products, and more narrow ones. A graph that has had so many, with so many multiply-adds,
# is taken to be in a training loop.
_USES_TO_PLAN, _WORK_TO_PLAN = 32, 1 << 28
# With fewer entries in the mean row, a step is mostly dense products, and a plan adds memory without saving time.
_DEGREE_TO_PLAN = 32


class Adjacency:
    """A pattern whose rows are the destinations, with the versions of it that have constant weights."""

    def __init__(self, pattern: ts.SparseMatrix) -> None:
        self.pattern = pattern
        self._planned: ts.Plan | None = None
        self._uses = self._widths = 0
        self._weighted = Memo()

    def operand(
        self, features: Tensor, weights: Tensor | None = None, owner: Tensor | None = None
    ) -> "ts.SparseMatrix | ts.Plan":
        """The matrix or its plan, for an operator that gathers these features.

        Weights are in entry order. What is made of them is kept while they live, or while their `owner` does.
        """
        operand = self._pattern_for(features)
        if weights is None:
            return operand
        if weights.requires_grad or isinstance(weights, torch.nn.Parameter):
            return operand.with_values(weights)
        memo = self._weighted.of(weights if owner is None else owner, weights)
        return memo.get(operand is self.pattern, lambda: operand.with_values(weights))

    def _pattern_for(self, features: Tensor) -> "ts.SparseMatrix | ts.Plan":
        """A plan rounds differently, so under deterministic algorithms the number of past uses must not matter."""
        if torch.are_deterministic_algorithms_enabled() or self.pattern.nnz < _DEGREE_TO_PLAN * self.pattern.shape[0]:
            return self.pattern
        if self._planned is None:
            self._uses, self._widths = self._uses + 1, self._widths + features.shape[1:].numel()
            if self._uses < _USES_TO_PLAN or self._widths * self.pattern.nnz < _WORK_TO_PLAN:
                return self.pattern
            with torch.inference_mode(False):
                self._planned = ts.plan(self.pattern, max(self._widths // self._uses, 2), dtype=features.dtype)
        return self._planned


def adjacency_of_csr(rowptr: Tensor, col: Tensor, cols: int, memo: Memo | None = None) -> Adjacency:
    """The one for these tensors, which is reused while they live and hold the same numbers."""
    shape, memo = (len(rowptr) - 1, cols), memo or memo_of_csr(rowptr, col)
    return memo.get(shape, lambda: Adjacency(ts.from_csr(rowptr, col, shape=shape)))


def memo_of_csr(rowptr: Tensor, col: Tensor) -> Memo:
    return memo_of(col, rowptr, col)
