"""Measure a command's product, and describe it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tilesparse.api.settings import get_num_threads
from tilesparse.cli.common.display import duration, figure, size
from tilesparse.cli.common.placement import Placement
from tilesparse.cli.harness.memory import peak_bytes, peak_resident_bytes
from tilesparse.cli.harness.timing import finished, median_times
from tilesparse.runtime.host import describe_host


def seconds_at(placement: Placement, multiply: Callable[[], object]) -> float:
    """The median time of a product that has compiled its kernels."""
    call = partial(finished, multiply, placement.framework, placement.device)
    return median_times({"product": call}, seconds=0.05, rounds=3)["product"]


def product_report(placement: Placement, dtype: str, operations: int, seconds: float) -> dict[str, Any]:
    return {
        "dtype": dtype,
        **placement._asdict(),
        "isa": describe_host().isa,
        "threads": get_num_threads(),
        "seconds": seconds,
        "gflops": operations / seconds / 1e9,
    }


def memory_report(placement: Placement, multiply: Callable[[], object]) -> dict[str, int | None]:
    """What one product holds at most, with its result, and what the process has held so far."""
    is_seen = placement.framework != "mindspore" or placement.backend == "cpu"
    peak = peak_bytes(multiply, placement.framework, placement.device) if is_seen else None
    return {"peak_bytes": peak, "process_peak_bytes": peak_resident_bytes()}


def product_facts(report: dict[str, Any], result: str) -> list[tuple[str, str]]:
    """`result` describes the result's size."""
    product, checked = report["product"], report["check"]
    verdict = f"passed against SciPy; the largest error is {checked['share_of_bound']:.1%} of its bound"
    if checked["not_finite"]:
        verdict += f"; {checked['not_finite']:,} results are infinite or NaN"
    detail = (
        f"{product['isa']}, threads: {product['threads']}" if product["backend"] == "cpu" else f"on {product['device']}"
    )
    facts = [
        ("back end", f"{product['backend']}, {detail}"),
        ("result", f"{result} of {product['dtype']} ({product['framework']})"),
        ("product", f"{duration(product['seconds'])}, {figure(product['gflops'])} GFLOP/s"),
    ]
    if memory := report.get("memory"):
        own = "" if memory["peak_bytes"] is None else f"{size(memory['peak_bytes'])} in a product, with its result; "
        facts.append(("peak memory", f"{own}{size(memory['process_peak_bytes'])} in the process, before the check"))
    return [*facts, ("check", verdict), *([("saved", report["output"])] if report["output"] else [])]
