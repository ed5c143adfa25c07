"""Time several calls against each other, so that none gains from its place in the order."""

import random
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TypeVar

from tilesparse.frameworks import framework_named
from tilesparse.frameworks.adapter import STREAMED
from tilesparse.runtime.progress import step

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

MIN_ROUNDS = 5
_MAX_ROUNDS = 1000
# A call this short depends on whose data is in the caches and on whether the threads are awake.
_SHORT_SECONDS = 0.05


def seconds_of(call: Callable[[], object]) -> float:
    """One call, with the allocation of its result and without its release."""
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    del result
    return seconds


def clock_of(device: str) -> Callable[[Callable[[], object]], float]:
    """`seconds_of`, or the same by a PyTorch accelerator's events. That is idle at the start, so a launch counts."""
    if device == "cpu":
        return seconds_of
    module = framework_named("torch").xp.get_device_module(device)

    def by_events(call: Callable[[], object]) -> float:
        with module.device(device):
            start, end = module.Event(enable_timing=True), module.Event(enable_timing=True)
            module.synchronize()
            start.record()
            result = call()
            end.record()
            end.synchronize()
            del result
            return float(start.elapsed_time(end)) / 1000

    return (
        by_events if device.startswith(STREAMED) else lambda call: seconds_of(partial(finished, call, "torch", device))
    )


def finished(call: Callable[[], Result], framework: str, device: str) -> Result:
    """The call's result, once the device is idle."""
    result = call()
    framework_named(framework).synchronize(device)
    return result


def median_times(
    calls: Mapping[Key, Callable[[], object]],
    *,
    seconds: float,
    rounds: int = MIN_ROUNDS,
    label: str = "Timing",
    device: str = "cpu",
) -> dict[Key, float]:
    """The median time of each call, all of which the caller has warmed up.

    Each round runs every call once, in a shuffled order. There are at least `rounds` rounds, and more until
    `seconds` have passed. Where the quickest is short, every timed call follows an untimed one of its own.
    """
    samples: dict[Key, list[float]] = {key: [] for key in calls}
    clock = clock_of(device)
    order, shuffler = list(calls), random.Random(0)
    deadline = time.perf_counter() + seconds
    done, short = 0, False
    with step(label, rounds * len(calls)) as advance:
        while done < rounds or (done < _MAX_ROUNDS and time.perf_counter() < deadline):
            shuffler.shuffle(order)
            for key in order:
                if short:
                    calls[key]()
                samples[key].append(clock(calls[key]))
                advance(done < rounds)
            if done == 0:
                short = any(times[0] < _SHORT_SECONDS for times in samples.values())
            done += 1
    return {key: statistics.median(times) for key, times in samples.items()}
