"""One computation's times: ours in several forms, against the fastest peer's."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tilesparse.cli.bench.peers import Call, Forms
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.timing import race
from tilesparse.frameworks import framework_named

Result = TypeVar("Result")


@dataclass(frozen=True)
class Race:
    """Times are in seconds, and a ratio is the fastest peer's time over ours."""

    matrix: str
    computation: str
    peers: dict[str, float]
    peer_forms: dict[str, str]
    ours: dict[str, float]
    ratios: dict[str, float]
    sizes: dict[str, int]  # in bytes, by what they are of
    figures: dict[str, float] = field(default_factory=dict)  # other ratios, where they apply


def run_race(
    matrix: str, computation: str, ours: Mapping[str, Call], peers: Mapping[str, Mapping[str, Call]], settings: Settings
) -> Race:
    """Time calls that have been warmed up and checked."""
    chosen = {peer: quickest(peer, forms, settings) for peer, forms in peers.items()}
    times = race({**ours, **{peer: peers[peer][form] for peer, form in chosen.items()}}, seconds=settings.seconds)
    theirs = {peer: times.pop(peer) for peer in chosen}
    ratios = {key: min(theirs.values()) / seconds for key, seconds in times.items()}
    return Race(matrix, computation, theirs, chosen, times, ratios, {})


def quickest(peer: str, forms: Mapping[str, Call], settings: Settings) -> str:
    """The name of a peer's quickest form."""
    if len(forms) == 1:
        return next(iter(forms))
    times = race(forms, seconds=settings.seconds / 8, rounds=3, label=f"Choosing the form of {peer}")
    return min(times, key=times.__getitem__)


def flattened(peers: Mapping[str, Mapping[str, Callable[[], Result]]]) -> dict[str, Callable[[], Result]]:
    """Every form of every peer, under a name such as "mkl (plain)"."""
    return {f"{peer} ({form})": call for peer, forms in peers.items() for form, call in forms.items()}


def summarise(races: Sequence[Race]) -> dict[str, dict[str, float]]:
    """For each computation, the geometric means of the ratios, and of the figures that every case has."""
    by_name: dict[str, list[dict[str, float]]] = {}
    for each in races:
        by_name.setdefault(each.computation, []).append(each.ratios | each.figures)
    return {
        name: {
            key: statistics.geometric_mean(each[key] for each in own)
            for key in own[0]
            if all(key in each for each in own)
        }
        for name, own in by_name.items()
    }


def finished(calls: Mapping[str, Call], device: str) -> Forms:
    """The same calls, each of which ends when PyTorch's device is idle."""

    def wait_for(call: Call) -> object:
        result = call()
        framework_named("torch").synchronize(device)
        return result

    return dict(calls) if device == "cpu" else {key: partial(wait_for, call) for key, call in calls.items()}
