"""What a benchmark is asked to measure."""

from dataclasses import dataclass

from tilesparse import Plan, SparseMatrix, plan
from tilesparse.planning.planner import Strategy


@dataclass(frozen=True)
class Settings:
    widths: tuple[int, ...] = (32, 128)
    dtype: str = "float32"
    strategy: Strategy = "auto"
    tune: bool = False
    device: str = "cpu"
    backend: str = "cpu"
    seconds: float = 2.0  # for the rounds of one case, beyond the least number

    def plan(self, matrix: SparseMatrix, width: int) -> Plan:
        return plan(matrix, width, dtype=self.dtype, strategy=self.strategy, tune=self.tune)
