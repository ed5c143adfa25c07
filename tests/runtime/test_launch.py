"""The launcher in fresh processes, on our own workers and on PyTorch's."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, threading
import numpy as np
import tilesparse as ts
from tilesparse.runtime.openmp import borrowed_entry

rng = np.random.default_rng(0)
A = ts.from_coo(*rng.integers(0, 3000, (2, 100_000)), rng.random(100_000, np.float32))
X = rng.random((3000, 128), np.float32)
ts.set_num_threads(1)
alone = A @ X
ts.set_num_threads(4)

def is_right():
    return all(np.array_equal(A @ X, alone) for _ in range(20))

def in_child(check):
    if not (child := os.fork()):
        os._exit(0 if check() else 1)
    return os.waitpid(child, 0)[1] == 0

def own_workers():
    return sum(thread.name == "tilesparse" for thread in threading.enumerate())
"""
WITH_TORCH = "import torch\ntorch.set_num_threads(2)\ntorch.ones(1 << 20).sum()\n"


def run(script, **environment):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | environment)


@pytest.fixture(params=["own workers", "PyTorch's threads"])
def passes(request):
    if request.param != "own workers":
        pytest.importorskip("torch")

    def check(script):
        done = run(("" if request.param == "own workers" else WITH_TORCH) + PRELUDE + textwrap.dedent(script))
        assert done.returncode == 0, done.stderr

    return check


def test_many_callers_at_once_get_the_bits_of_one_thread(passes):
    passes("""
        from concurrent.futures import ThreadPoolExecutor
        assert all(ThreadPoolExecutor(6).map(lambda _: is_right(), range(12)))
        assert own_workers() == (0 if borrowed_entry() else 3)
    """)


def test_a_child_and_a_grandchild_multiply_on_threads_after_their_parent(passes):
    passes("""
        assert is_right()
        assert in_child(lambda: is_right() and own_workers() == 3 and in_child(is_right))
        assert is_right()
    """)


def test_a_fork_in_the_middle_of_another_threads_product_is_safe(passes):
    passes("""
        assert is_right()
        stop, results = threading.Event(), []
        def keep_multiplying():
            while not stop.is_set():
                results.append(is_right())
        thread = threading.Thread(target=keep_multiplying)
        thread.start()
        children = [in_child(is_right) for _ in range(5)]
        stop.set()
        thread.join()
        assert all(children + results)
    """)


@pytest.mark.parametrize(("ours", "openmp", "threads"), [("3", "1", "3"), ("", "1", "1")])
def test_the_environment_sets_the_thread_count(ours, openmp, threads):
    script = "import tilesparse as ts; print(ts.get_num_threads())"
    assert run(script, TILESPARSE_NUM_THREADS=ours, OMP_NUM_THREADS=openmp).stdout.strip() == threads


def test_a_senseless_thread_count_is_named():
    done = run("import tilesparse as ts; ts.get_num_threads()", TILESPARSE_NUM_THREADS="many")
    assert "TILESPARSE_NUM_THREADS must be from 1 to 1024, got 'many'" in done.stderr


def test_a_smaller_team_than_pytorchs_restarts_no_thread(fresh_python):
    pytest.importorskip("torch")
    script = """
        import os, numpy as np, torch, tilesparse as ts
        torch.set_num_threads(8)
        ts.set_num_threads(3)
        A, X, seen = ts.datasets.generate("arxiv", scale=0.05), torch.ones(1 << 20), set()
        x = torch.ones(A.shape[1], 64)
        for _ in range(10):
            assert (A @ x)[:, 0].tolist() == ts.row_nnz(A).tolist()
            X + 1
            first = len(seen) or None
            seen |= set(os.listdir("/proc/self/task"))
        print(len(seen) - first)
        """
    assert fresh_python(script) == "0"
