"""Ctrl-C, as a real signal."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.runtime.progress import listening


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_a_plan_stops_at_any_step_and_the_next_one_is_whole(make_entries):
    entries, X = make_entries(900, 900, 30_000, np.float32), np.ones((900, 7), np.float32)
    P, steps = ts.plan(entries.matrix(), 7, strategy="hybrid", reorder=True), []

    def listener(label, total):
        steps.append(label)
        if len(steps) == stop:
            signal.raise_signal(signal.SIGINT)
        return nullcontext(lambda amount: None)

    for stop in range(1, 99):  # noqa: B007
        lazy = ts.plan(entries.T.matrix(), 7, strategy="hybrid", reorder=True).T
        steps.clear()
        try:
            with listening(listener):
                lazy @ X
            break
        except KeyboardInterrupt:
            np.testing.assert_array_equal(lazy @ X, P @ X)
    assert 2 < stop == len(steps) + 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # One may land in a finaliser.
def test_an_interrupt_inside_a_kernel_that_returns_arrays_is_a_keyboard_interrupt(rng):
    A, rows = ts.from_csr(np.arange(0, 50_001, 10), rng.integers(5000, size=50_000)), np.arange(5000)
    ids = rng.permutation(A.nnz)
    ts.to_block(A, rows, ids)

    def interrupt(*_):
        rung.append(True)
        raise KeyboardInterrupt

    before, rung, stopped = signal.signal(signal.SIGALRM, interrupt), [], 0
    try:
        for delay in rng.uniform(0.001, 0.01, 20):
            rung.clear()
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                while not rung:
                    ts.to_block(A, rows, ids)
            except KeyboardInterrupt:
                stopped += 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert stopped


@pytest.mark.long
@pytest.mark.parametrize("seconds", [2, 3, 4, 5])
@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_a_command_stops_with_one_message_and_no_output(tmp_path, cache, seconds):
    (folder := tmp_path / "output").mkdir()
    command = [sys.executable, "-m", "tilesparse", "prepare", "gen:products@0.1", "--tune", "--output", folder / "a"]
    environment = os.environ | ({"TILESPARSE_CACHE_DIR": str(tmp_path / "cache")} if cache == "cold" else {})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(seconds)
        run.send_signal(signal.SIGINT)
        assert (*run.communicate(), run.returncode) == ("", "error: interrupted\n", 130)
    assert not list(folder.iterdir())
