"""How fast all threads together can read main memory."""

import sys

import numpy as np

from tilesparse import get_num_threads
from tilesparse.cli.bench.peers import Call
from tilesparse.cli.harness.timing import median_times
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, broadcast, kernel, load, parallel, store
from tilesparse.runtime.launch import launch

_STREAMS, _STRETCH = 4, 1 << 16  # A task reads four stretches side by side, which keeps more loads under way.
_LANES = 8


@kernel
def _read(team: Team, words: Array, totals: Array) -> None:
    for task, _ in parallel(team, len(words)):
        sums = [broadcast(0, np.int64, _LANES)] * _STREAMS
        for k in range(0, _STRETCH, _LANES):
            sums = [each + load(words[task, stream], k, _LANES) for stream, each in enumerate(sums)]
        store(totals[task], 0, sum(sums[1:], sums[0]))


def _readers(nbytes: int) -> tuple[dict[str, Call], int]:
    """Ways to read at least `nbytes`, in even shares, and how many they read."""
    threads = get_num_threads()
    tasks = -(-nbytes // (8 * _STREAMS * _STRETCH * threads)) * threads
    words = memory.empty((tasks, _STREAMS, _STRETCH), np.dtype(np.int64))
    words.fill(0)
    calls: dict[str, Call] = {"loop": lambda: launch(_read, threads, words, np.empty((tasks, _LANES), np.int64))}
    if torch := sys.modules.get("torch"):
        calls["sum"] = torch.from_numpy(words.view(np.float32)).sum
    calls["loop"]()
    return calls, words.nbytes


def read_rate(nbytes: int) -> float:
    """Bytes a second when reading about `nbytes`, by our loop or by PyTorch's sum if that is quicker."""
    calls, read = _readers(nbytes)
    return read / min(median_times(calls, seconds=0, rounds=9).values())


def read_seconds(nbytes: int, beside: Call, seconds: float) -> tuple[float, float]:
    """The time to read `nbytes`, and that of the call `beside`, which alternates with the reading."""
    calls, read = _readers(nbytes)
    times = median_times(calls | {"beside": beside}, seconds=seconds)
    other = times.pop("beside")
    return min(times.values()) * nbytes / read, other
