"""The further summaries of a suite of products."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.races.products import PEER_PRODUCTS, SHARE_OF_BUDGET
from tilesparse.cli.bench.races import Race, Summary, summarise
from tilesparse.cli.bench.tables import show_summary
from tilesparse.cli.common.display import figure, print_table


class Costliest(NamedTuple):
    figure: float
    case: str


def comparisons(races: Sequence[Race]) -> Summary:
    """The time of each peer, and of each further plan, over that of our first contender."""

    def over_first(race: Race) -> dict[str, float]:
        first, seconds = next(iter(race.ours.items()))
        plans = {name: other for name, other in race.ours.items() if f"{name} over planned" in race.figures}
        return {f"{first}, against {name}": other / seconds for name, other in (race.peers | plans).items()}

    return summarise(races, over_first)


def means(races: Sequence[Race]) -> dict[str, float]:
    """The geometric mean of each figure that every race has, and that is never zero."""
    names = [name for name in races[0].figures if all(race.figures.get(name) for race in races)]
    return {name: statistics.geometric_mean(race.figures[name] for race in races) for name in names}


def costliest(races: Sequence[Race]) -> dict[str, Costliest]:
    """The longest planning and the largest plan, where those were measured."""
    names = [name for name in (PEER_PRODUCTS, SHARE_OF_BUDGET) if name in races[0].figures]
    return {name: max(Costliest(race.figures[name], race.label) for race in races) for name in names}


def further_figures(races: Sequence[Race]) -> dict[str, object]:
    largest = {name: each._asdict() for name, each in costliest(races).items()}
    return {"comparisons": comparisons(races), "means": means(races), "costliest": largest}


def show_further(suite: str, races: Sequence[Race]) -> None:
    show_summary(f"{suite}: against each contender", comparisons(races))
    largest = {name: f"{figure(each.figure)} ({each.case})" for name, each in costliest(races).items()}
    if rows := [[name, figure(mean), largest.get(name, "")] for name, mean in means(races).items()]:
        print_table(f"{suite}: means of the other figures", ["", "geometric mean", "costliest"], rows)
