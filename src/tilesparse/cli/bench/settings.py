"""What a benchmark is asked to measure."""

from dataclasses import dataclass

from tilesparse import Plan, SparseMatrix, plan
from tilesparse.frameworks import FrameworkName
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

    @property
    def on_host(self) -> bool:
        return self.backend == "cpu"

    @property
    def on_cuda(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def framework(self) -> FrameworkName:
        """The one that holds our matrices."""
        return "numpy" if self.on_host else "torch"

    def plan(self, matrix: SparseMatrix, width: int) -> Plan:
        return plan(matrix, width, dtype=self.dtype, strategy=self.strategy, tune=self.tune)
