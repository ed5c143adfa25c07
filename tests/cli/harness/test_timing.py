from collections import Counter
from types import SimpleNamespace

import pytest

from tilesparse.cli.harness import timing


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a call says that it took time."""
    clock = SimpleNamespace(now=0.0, log=[])

    def taking(name, *durations):
        def call():
            clock.now += durations[min(clock.log.count(name), len(durations) - 1)]
            clock.log.append(name)

        return call

    clock.taking = taking
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


def test_a_race_gives_the_median_of_five_alternating_rounds(clock):
    calls = {"a": clock.taking("a", 100, 1, 2, 3, 4), "b": clock.taking("b", 7)}
    assert timing.median_times(calls, seconds=0) == {"a": 3, "b": 7}
    rounds = ["".join(clock.log[at : at + 2]) for at in range(0, len(clock.log), 2)]
    assert len(rounds) == 5
    assert set(rounds) == {"ab", "ba"}


def test_rounds_go_on_until_the_time_is_used(clock):
    timing.median_times({"a": clock.taking("a", 1), "b": clock.taking("b", 1)}, seconds=40)
    assert Counter(clock.log) == {"a": 20, "b": 20}


def test_where_one_call_is_short_all_are_primed_alike(clock):
    times = timing.median_times({"a": clock.taking("a", 2**-10), "b": clock.taking("b", 1)}, seconds=0)
    assert times == {"a": 2**-10, "b": 1}
    assert Counter(clock.log) == {"a": 9, "b": 9}
