"""A suite's figures: the geometric mean of its cases' ratios, and the worst of them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from tilesparse.cli.bench.spmm import Case
from tilesparse.planning.planner import STRATEGIES


@dataclass(frozen=True)
class Figure:
    """Ratios of another time over ours, so a ratio below 1 is a loss."""

    geometric_mean: float
    worst: float
    worst_case: str
    losses: int
    cases: int


@dataclass(frozen=True)
class Costliest:
    """The longest planning, in SciPy's products, and the largest plan, as a share of its budget."""

    scipy_products: float
    slowest_case: str
    share_of_budget: float
    largest_case: str


def costliest(cases: Sequence[Case]) -> Costliest:
    """The worst of the cases' plans."""
    return Costliest(
        *max((case.planning.scipy_products, _label(case)) for case in cases),
        *max((case.planning.share_of_budget, _label(case)) for case in cases),
    )


def summarise(cases: Sequence[Case]) -> dict[str, Figure]:
    """One figure for each comparison that the cases make."""
    ratios: dict[str, list[tuple[float, str]]] = {}
    for case in cases:
        for comparison, ratio in _comparisons(case).items():
            ratios.setdefault(comparison, []).append((ratio, _label(case)))
    return {
        comparison: Figure(
            statistics.geometric_mean(ratio for ratio, _ in found),
            *min(found),
            losses=sum(ratio < 1 for ratio, _ in found),
            cases=len(found),
        )
        for comparison, found in ratios.items()
    }


def _label(case: Case) -> str:
    return f"{case.matrix}, width {case.width}"


def _comparisons(case: Case) -> dict[str, float]:
    ratios = {f"planned, {name}, against the fastest peer": ours.planned_ratio for name, ours in case.ours.items()}
    for name, ours in case.ours.items():
        ratios[f"unplanned, {name}, against the fastest peer"] = ours.unplanned_ratio
    name, ours = next(iter(case.ours.items()))
    for peer, seconds in case.peers.items():
        ratios[f"planned, {name}, against {peer}"] = seconds / ours.planned
    for strategy, forced in case.forced.items():
        ratios[f"planned, {name}, against {'strategy ' * (strategy in STRATEGIES)}{strategy}"] = forced.ratio
    return ratios
