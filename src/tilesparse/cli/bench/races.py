"""A race: one computation by us and by each peer, checked and then timed in turns."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilesparse.cli.bench.peers import Call
from tilesparse.cli.bench.planning import Planning
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.cli.harness.timing import median_times
from tilesparse.runtime.progress import step

Verify = Callable[[Any], object]  # takes a result in any library's format, and raises WrongResultError if it is wrong


@dataclass
class Contenders:
    """Our ways to do a computation, each peer's forms of it, and why any peer or form has been left out."""

    ours: Mapping[str, Call]
    peers: Mapping[str, Mapping[str, Call]]
    dropped: dict[str, str] = field(default_factory=dict)

    def check(self, label: str, verify_ours: Verify, verify_peer: Verify) -> dict[str, float]:
        """Call everything once, which warms it up. Returns the time of each remaining peer's quickest call.

        A wrong result of ours is an error. A form that fails is removed, and so is a peer that has none left.
        """
        passed: dict[str, dict[str, Call]] = {}
        first_times: dict[str, float] = {}
        with step("Checking results", len(self.ours) + len(self.peers)) as advance:
            for name, call in self.ours.items():
                try:
                    verify_ours(call())
                except WrongResultError as error:
                    raise WrongResultError(f"{label} ({name}): {error}") from None
                advance(1)
            for peer, forms in self.peers.items():
                reason, failed = "it does not take this matrix", {}
                for form, call in forms.items():
                    try:
                        seconds = _verified_seconds(call, verify_peer)
                    except (WrongResultError, RuntimeError, MemoryError) as error:
                        reason = failed[f"{peer}, {form}"] = str(error) or "out of memory"
                        continue
                    passed.setdefault(peer, {})[form] = call
                    first_times[peer] = min(seconds, first_times.get(peer, seconds))
                self.dropped |= failed if peer in passed else {peer: reason}
                advance(1)
        self.peers = passed
        return first_times


@dataclass(frozen=True)
class Race:
    """Times are in seconds, and a ratio is the fastest peer's time over ours."""

    matrix: str
    computation: str
    ours: dict[str, float]
    ratios: dict[str, float]
    peers: dict[str, float]
    peer_forms: dict[str, str]
    peers_dropped: dict[str, str]
    shape: tuple[int, int] | None = None
    nnz: int | None = None
    width: int | None = None
    planning: Planning | None = None
    sizes: dict[str, int] = field(default_factory=dict)  # in bytes, by what they are of
    figures: dict[str, float] = field(default_factory=dict)  # whatever else a benchmark measures

    @property
    def label(self) -> str:
        return self.matrix if self.width is None else f"{self.matrix}, width {self.width}"


@dataclass(frozen=True)
class Mean:
    """One ratio over a suite's races. A ratio below 1 is a loss."""

    geometric_mean: float
    worst: float
    worst_case: str
    losses: int
    cases: int


Summary = dict[str, dict[str, Mean]]  # by computation, and then by the name of the ratio


def run_race(matrix: str, computation: str, contenders: Contenders, settings: Settings) -> Race:
    """Time contenders that have been checked. Each peer keeps only its quickest form."""
    if not contenders.peers:
        raise ValueError(f"no peer can take the product of {matrix} in {settings.dtype}: {contenders.dropped}")
    chosen = {peer: _quickest(peer, forms, settings) for peer, forms in contenders.peers.items()}
    calls = {peer: contenders.peers[peer][form] for peer, form in chosen.items()}
    contenders.peers = {peer: {chosen[peer]: call} for peer, call in calls.items()}  # The other forms hold memory.
    times = median_times({**contenders.ours, **calls}, seconds=settings.seconds, device=settings.device)
    theirs = {peer: times.pop(peer) for peer in chosen}
    ratios = {name: min(theirs.values()) / seconds for name, seconds in times.items()}
    return Race(matrix, computation, times, ratios, theirs, chosen, contenders.dropped)


def summarise(
    races: Sequence[Race], ratios_of: Callable[[Race], Mapping[str, float]] = lambda race: race.ratios
) -> Summary:
    """The mean and the worst of each ratio, over the races that have it."""
    found: dict[str, dict[str, list[tuple[float, str]]]] = {}
    for race in races:
        for name, ratio in ratios_of(race).items():
            found.setdefault(race.computation, {}).setdefault(name, []).append((ratio, race.label))
    return {computation: {name: _mean(cases) for name, cases in own.items()} for computation, own in found.items()}


def _mean(cases: list[tuple[float, str]]) -> Mean:
    ratios = [ratio for ratio, _ in cases]
    return Mean(statistics.geometric_mean(ratios), *min(cases), sum(ratio < 1 for ratio in ratios), len(cases))


def _verified_seconds(call: Call, verify: Verify) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    verify(result)
    return seconds


def _quickest(peer: str, forms: Mapping[str, Call], settings: Settings) -> str:
    if len(forms) == 1:
        return next(iter(forms))
    label = f"Choosing the form of {peer}"
    times = median_times(forms, seconds=settings.seconds / 8, rounds=3, label=label, device=settings.device)
    return min(times, key=times.__getitem__)
