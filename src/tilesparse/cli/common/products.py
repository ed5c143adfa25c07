"""Measure a command's product, and describe it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from tilesparse.api.settings import get_num_threads
from tilesparse.cli.common.display import Section, duration, figure, size
from tilesparse.cli.common.placement import Placement
from tilesparse.cli.harness.memory import peak_bytes, peak_resident_bytes
from tilesparse.cli.harness.timing import finished, median_times
from tilesparse.formats.csr import Array
from tilesparse.runtime.host import describe_host


def seconds_at(placement: Placement, multiply: Callable[[], object]) -> float:
    """The median time of a product that has compiled its kernels."""
    call = partial(finished, multiply, placement.framework, placement.device)
    return median_times({"product": call}, seconds=0.05, rounds=3)["product"]


def product_section(
    placement: Placement, dtype: str, sizes: Mapping[str, object], in_words: str, multiplications: int, seconds: float
) -> Section:
    """Where a product was taken, and how quickly. `sizes` are those of its result, and so is `in_words`."""
    isa, threads = describe_host().isa, get_num_threads()
    gflops = (8 if dtype.startswith("complex") else 2) * multiplications / seconds / 1e9
    where = {**placement._asdict(), "isa": isa, "threads": threads}
    detail = f"{isa}, threads: {threads}" if placement.backend == "cpu" else f"on {placement.device}"
    facts = [
        ("back end", f"{placement.backend}, {detail}"),
        ("result", f"{in_words} of {dtype} ({placement.framework})"),
        ("product", f"{duration(seconds)}, {figure(gflops)} GFLOP/s"),
    ]
    return Section({"product": {**sizes, "dtype": dtype, **where, "seconds": seconds, "gflops": gflops}}, facts)


def measure_memory(placement: Placement, multiply: Callable[[], object]) -> Section:
    """What one product holds at most, where that can be seen, and what the process has held so far."""
    is_seen = placement.framework != "mindspore" or placement.backend == "cpu"
    peak = peak_bytes(multiply, placement.framework, placement.device) if is_seen else None
    process_peak = peak_resident_bytes()
    own = "" if peak is None else f"{size(peak)} in a product, with its result; "
    facts = [("peak memory", f"{own}{size(process_peak)} in the process, before the check")]
    return Section({"memory": {"peak_bytes": peak, "process_peak_bytes": process_peak}}, facts)


def check_section(result: Array, share_of_bound: float, output: Path | None) -> Section:
    """The verdict on a result that has passed its check, and where it was saved. The share is the largest error's."""
    verdict = f"passed against SciPy; the largest error is {share_of_bound:.1%} of its bound"
    if not_finite := np.count_nonzero(~np.isfinite(result)):
        verdict += f"; {not_finite:,} results are infinite or NaN"
    check = {"passed": True, "share_of_bound": share_of_bound, "not_finite": not_finite}
    saved = [("saved", str(output))] if output else []
    return Section({"check": check, "output": output and str(output)}, [("check", verdict), *saved])
