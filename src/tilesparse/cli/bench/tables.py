"""A suite's races as tables."""

from collections.abc import Callable, Mapping, Sequence

from rich.text import Text

from tilesparse.cli.bench.races import Race, Summary, summarise
from tilesparse.cli.common.display import duration, figure, print_facts, print_table, size

_Cells = Mapping[str, str | Text]  # by the heading of the column


def show_races(suite: str, races: Sequence[Race]) -> None:
    """The races' figures, a few columns at a time so that they fit a terminal, and their summary."""
    _show(f"{suite}: peers, in ms", races, _peer_cells)
    for race in races:
        for peer, reason in race.peers_dropped.items():
            print_facts([("left out", f"{peer} on {race.label}: {reason}")])
    _show(f"{suite}: tilesparse, in ms, and the fastest peer's time over it", races, _our_cells)
    _show(f"{suite}: plans, and the products that they take to break even", races, _planning_cells)
    _show(f"{suite}: other figures", races, _other_cells)
    show_summary(f"{suite}: against the fastest peer", summarise(races))


def show_summary(title: str, summary: Summary) -> None:
    rows: list[list[str | Text]] = [
        [
            f"{computation}: {name}",
            _ratio(mean.geometric_mean),
            f"{mean.losses} of {mean.cases}",
            _ratio(mean.worst),
            mean.worst_case,
        ]
        for computation, means in summary.items()
        for name, mean in means.items()
    ]
    print_table(title, ["", "geometric mean", "losses", "worst", "worst case"], rows)


def plan_label(strategy: str, reordered: bool) -> str:
    return f"{strategy}, reordered" if reordered else strategy


def _show(title: str, races: Sequence[Race], cells_of: Callable[[Race], _Cells]) -> None:
    """A row for each race, and a column for each cell that any of them has."""
    cells = [cells_of(race) for race in races]
    if columns := list(dict.fromkeys(column for own in cells for column in own)):
        rows = (
            [race.label, race.computation, *(own.get(column, "-") for column in columns)]
            for race, own in zip(races, cells, strict=True)
        )
        print_table(title, ["matrix", "", *(column.replace(" ", "\n", 1) for column in columns)], rows)


def _peer_cells(race: Race) -> _Cells:
    entries = {} if race.nnz is None else {"entries": f"{race.nnz:,}"}
    times = {peer: figure(1e3 * seconds) for peer, seconds in race.peers.items()}
    return entries | times | {"fastest": min(race.peers, key=race.peers.__getitem__)}


def _our_cells(race: Race) -> _Cells:
    return {name: Text.assemble(figure(1e3 * race.ours[name]), "  ", _ratio(race.ratios[name])) for name in race.ours}


def _planning_cells(race: Race) -> _Cells:
    if (cost := race.planning) is None:
        return {}
    counts = {"with the fastest peer": cost.break_even_peer, "with unplanned": cost.break_even_unplanned}
    return {
        "plan": plan_label(cost.strategy, cost.reordered),
        "in tiles": f"{cost.tile_share:.0%}",
        "planning": duration(cost.seconds),
        **{other: "never" if count is None else f"{count:,}" for other, count in counts.items()},
    }


def _other_cells(race: Race) -> _Cells:
    sizes = {name: size(nbytes) for name, nbytes in race.sizes.items()}
    return sizes | {name: figure(number) for name, number in race.figures.items()}


def _ratio(ratio: float) -> Text:
    return Text(f"{ratio:.2f}x", "bold red" if ratio < 1 else "")
