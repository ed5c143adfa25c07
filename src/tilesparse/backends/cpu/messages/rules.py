"""Message-passing *rules*: a binary operation and a reduction, which a kernel takes as a constant."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilesparse.runtime.generator import Vector, fma, where

# Products are fused only into a plain sum, so that all other kernels round alike.
_OPERATIONS: dict[str, Callable[[Vector, Vector], Vector]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


class Rule(NamedTuple):
    """With `per_head`, the per-entry operand has one number for each head, and not one for each lane."""

    op: str
    reduce: str = "sum"
    per_head: bool = False

    def message(self, left: Vector | None, right: Vector | None) -> Vector:
        """Apply the binary operation. If one operand is None, the message is the other."""
        given = [operand for operand in (left, right) if operand is not None]
        return _OPERATIONS[self.op](*given) if len(given) == 2 else given[0]

    def neutral(self, dtype: np.dtype[np.generic]) -> float:
        """What a reduction starts from."""
        highest = math.inf if dtype.kind == "f" else 2**63 - 1
        return {"max": -highest - 1, "min": highest, "mul": 1}.get(self.reduce, 0)

    def fold(self, so_far: Vector, left: Vector | None, right: Vector | None) -> Vector:
        """Add one entry's message to a reduction."""
        if self.reduce in ("max", "min"):
            return self._extreme(so_far, self.message(left, right))
        if self.reduce == "mul":
            return so_far * self.message(left, right)
        if self.op == "mul" and left is not None and right is not None:
            return fma(left, right, so_far)
        return so_far + self.message(left, right)

    def beats(self, new: Vector, best: Vector) -> Vector:
        """The lanes in which a message replaces the best so far. The first NaN wins, and ties go to the earlier."""
        return ~(new <= best if self.reduce == "max" else new >= best) & (best == best)

    def _extreme(self, best: Vector, new: Vector) -> Vector:
        """A maximum or minimum that propagates NaN. x86 keeps a NaN in `best`, and one in `new` sets all bits."""
        chosen = where(new > best if self.reduce == "max" else new < best, new, best)
        if chosen.dtype.kind != "f":
            return chosen
        bits = np.dtype(f"i{chosen.dtype.itemsize}")
        return (chosen.view(bits) | -(new != new).astype(bits)).view(chosen.dtype)
