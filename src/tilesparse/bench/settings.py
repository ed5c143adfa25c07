"""What a benchmark is asked to measure."""

from dataclasses import dataclass
from typing import Any

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.plan import Plan, plan

VARIANTS: dict[str, dict[str, Any]] = {"unordered": {"reorder": False}, "tuned": {"tune": True}}


@dataclass(frozen=True)
class Settings:
    widths: tuple[int, ...] = (32, 128)
    dtype: str = "float32"
    values: str = "random"  # a `Problem.kind`
    strategy: str = "auto"
    tune: bool = False
    against: tuple[str, ...] = ()  # strategies to force, or `VARIANTS`, to time beside `strategy`
    device: str = "cpu"
    backend: str = "cpu"
    parts: int = 8  # or ranks
    seconds: float = 2.0  # for the rounds of one case, beyond the least number

    def plan(self, matrix: SparseMatrix, width: int) -> Plan:
        return plan(matrix, width, dtype=self.dtype, strategy=self.strategy, tune=self.tune)

    def other_plan(self, matrix: SparseMatrix, width: int, against: str) -> Plan:
        return plan(matrix, width, dtype=self.dtype, **VARIANTS.get(against, {"strategy": against}))
