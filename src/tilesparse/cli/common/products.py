"""Measure a command's product, and describe it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tilesparse.api.settings import get_num_threads
from tilesparse.cli.common.display import Facts, duration, figure, size
from tilesparse.cli.common.placement import Placement
from tilesparse.cli.harness.memory import peak_bytes, peak_resident_bytes
from tilesparse.cli.harness.timing import finished, median_times
from tilesparse.runtime.host import describe_host


class Memory(NamedTuple):
    peak_bytes: int | None  # in one product, with its result; None where it cannot be seen
    process_peak_bytes: int


class Outcome(NamedTuple):
    """A product that has passed its check."""

    placement: Placement
    dtype: str
    multiplications: int
    seconds: float
    memory: Memory | None
    share_of_bound: float  # of the largest error
    not_finite: int
    output: Path | None

    @property
    def gflops(self) -> float:
        return (8 if self.dtype.startswith("complex") else 2) * self.multiplications / self.seconds / 1e9

    def report(self, sizes: Mapping[str, object]) -> dict[str, object]:
        """`sizes` are those of the result."""
        where = {**self.placement._asdict(), "isa": describe_host().isa, "threads": get_num_threads()}
        return {
            "product": {**sizes, "dtype": self.dtype, **where, "seconds": self.seconds, "gflops": self.gflops},
            **({"memory": self.memory._asdict()} if self.memory else {}),
            "check": {"passed": True, "share_of_bound": self.share_of_bound, "not_finite": self.not_finite},
            "output": None if self.output is None else str(self.output),
        }

    def facts(self, sizes: str) -> Facts:
        """The same in words."""
        framework, device, backend = self.placement
        verdict = f"passed against SciPy; the largest error is {self.share_of_bound:.1%} of its bound"
        if self.not_finite:
            verdict += f"; {self.not_finite:,} results are infinite or NaN"
        detail = f"{describe_host().isa}, threads: {get_num_threads()}" if backend == "cpu" else f"on {device}"
        facts = [
            ("back end", f"{backend}, {detail}"),
            ("result", f"{sizes} of {self.dtype} ({framework})"),
            ("product", f"{duration(self.seconds)}, {figure(self.gflops)} GFLOP/s"),
        ]
        if memory := self.memory:
            own = "" if memory.peak_bytes is None else f"{size(memory.peak_bytes)} in a product, with its result; "
            facts.append(("peak memory", f"{own}{size(memory.process_peak_bytes)} in the process, before the check"))
        return [*facts, ("check", verdict), *([("saved", str(self.output))] if self.output else [])]


def seconds_at(placement: Placement, multiply: Callable[[], object]) -> float:
    """The median time of a product that has compiled its kernels."""
    call = partial(finished, multiply, placement.framework, placement.device)
    return median_times({"product": call}, seconds=0.05, rounds=3)["product"]


def memory_at(placement: Placement, multiply: Callable[[], object]) -> Memory:
    """What one product holds at most, and what the process has held so far."""
    is_seen = placement.framework != "mindspore" or placement.backend == "cpu"
    peak = peak_bytes(multiply, placement.framework, placement.device) if is_seen else None
    return Memory(peak, peak_resident_bytes())
