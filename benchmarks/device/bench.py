"""The device as a job sees it: its matrices and operands, its clock, and its tuning."""

import statistics
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.cli.harness.timing import clock_of
from tilesparse.datasets import Pattern
from tilesparse.frameworks import framework_named
from tilesparse.ops.executor import executor_on, forced_backend, index_executor, spgemm_executor
from tilesparse.runtime.tuning import Tuning, tuning_of

Call = Callable[[], Tensor]

GAIN = 0.98  # A setting must take less than this share of the best one's time, or the gain may be noise.
DTYPES = {"half": "float16", "tf32": "float32", "float32": "float32"}  # for each kind of arithmetic that is tuned


class Bench:
    """If it `is_tiny`, matrices are just large enough to reach the kernels."""

    def __init__(self, device: str, folder: Path, *, is_tiny: bool) -> None:
        framework = framework_named("torch")
        self.device, self.folder, self.is_tiny = framework.find_device(device), folder, is_tiny
        self.is_rehearsal, self._clock = self.device == "cpu", clock_of(self.device)
        on = executor_on(framework, self.device, forced_backend())
        if on.backend != "triton":
            raise ValueError(
                f"{self.device} has the {on.backend} back end, and not triton; `tilesparse doctor` says why"
            )
        self.model = on.model
        self.kinds = [kind for kind in DTYPES if f"tiles, {kind}" in self.tuning.launches][
            : 1 if self.is_rehearsal else None
        ]
        torch.manual_seed(0)

    @property
    def tuning(self) -> Tuning:
        return tuning_of(self.model)

    @property
    def spgemm_backend(self) -> str:
        """The hash kernels are those of "cuda"."""
        return spgemm_executor(
            index_executor(framework_named("torch"), self.device, "portable"), forced_backend()
        ).backend

    def save(self, tuning: Tuning) -> None:
        name = "Triton's interpreter" if self.is_rehearsal else torch.get_device_module(self.device).get_device_name()
        draft = self.folder / "tuning.json.new"
        draft.write_text(tuning._replace(measured_on=name).to_json())
        draft.replace(self.folder / "tuning.json")

    def random(self, *shape: int, dtype: str = "float32") -> Tensor:
        return torch.randn(shape, device=self.device).to(getattr(torch, dtype))

    def matrix(self, pattern: Pattern) -> ts.SparseMatrix:
        """With random values, on the device."""
        A = ts.from_csr(pattern.indptr, pattern.indices, shape=pattern.shape).to(self.device, framework="torch")
        return A.with_values(torch.rand(A.nnz, device=self.device) + 0.5)

    def graphs(self) -> list[ts.SparseMatrix]:
        """A dense graph and a sparse one, of which neither is among those that are compared."""
        sizes = [(100_000, 20_000_000, 40), (1_000_000, 16_000_000, 2_000)]
        if self.is_tiny:  # For compiling, it must have hubs, to reach the merges.
            sizes = [(20, 100, 2) if self.is_rehearsal else (3_000, 600_000, 2)]
        return [
            self.matrix(ts.datasets.community_graph(nodes, nnz, communities=communities, inside=0.75, seed=1))
            for nodes, nnz, communities in sizes
        ]

    def product(self, A: ts.SparseMatrix, kind: str, strategy: str, width: int = 128) -> tuple[ts.Plan, Call]:
        precision, x = "tf32" if kind == "tf32" else None, self.random(A.shape[1], width, dtype=DTYPES[kind])
        P = ts.plan(A, width, dtype=DTYPES[kind], strategy=strategy, precision=precision)  # type: ignore[arg-type]
        return P, lambda: P @ x

    def seconds(self, call: Call) -> float:
        """The median of a few calls after a first. Each is timed in a run of three, which hides most of a launch."""
        call()
        if self.is_tiny:
            return self._clock(call)
        return statistics.median(self._clock(lambda: [call() for _ in range(3)]) for _ in range(3)) / 3
