"""With little room left under `ulimit -v`, a call gives its usual answer or raises `MemoryError`."""

import textwrap
import threading

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.io import matrix_market
from tilesparse.runtime import launch
from tilesparse.runtime.pool import Pool

PRELUDE = """
import contextlib, ctypes, os, pathlib, resource
# Leave no slack under the cap: freed arrays go back to the system, and no thread reserves a heap of its own.
M_MMAP_THRESHOLD, M_ARENA_MAX, libc = -3, -8, ctypes.CDLL(None)
libc.mallopt(M_MMAP_THRESHOLD, 1 << 16), libc.mallopt(M_ARENA_MAX, 1)
import numpy as np
import tilesparse as ts

rng, n = np.random.default_rng(0), 10_000
row, col = rng.integers(n, size=(2, 8 * n))
values, X = rng.random(8 * n, np.float32), rng.random((n, 128), np.float32)

def matrix():
    return ts.from_coo(row, col, values, shape=(n, n))

@contextlib.contextmanager
def room_of(mib):
    ts.release_memory()
    before, used = resource.getrlimit(resource.RLIMIT_AS), int(pathlib.Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (used * resource.getpagesize() + (mib << 20), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)

def climb(*calls):
    '''Threads first start under the cap.'''
    ts.set_num_threads(1)
    expected, refusals = [call() for call in calls], 0
    ts.set_num_threads(8)
    for mib in (0, 1, 2, 4, 8, 12, 16, 24, 48, 96):
        for call, right in zip(calls, expected):
            try:
                with room_of(mib):
                    found = call()
            except MemoryError:
                assert mib < 96
                refusals += 1
            else:
                assert np.array_equal(found, right)
    assert refusals
"""


def test_operators_give_the_same_answer_or_a_memory_error(fresh_python):
    script = """
        climb(
            lambda: matrix() @ X,
            lambda: ts.plan(matrix(), reorder=True) @ X,
            lambda: (matrix() @ matrix()).values,
            lambda: ts.aggregate(matrix(), X, reduce="max"),
            lambda: ts.sample_rows(matrix(), np.arange(n), 3, seed=0).entry_ids,
            lambda: ts.coalesce(matrix()).values,
        )
    """
    fresh_python(PRELUDE + textwrap.dedent(script))


def test_pytorchs_threads_are_not_asked_for_where_they_cannot_start(fresh_python):
    pytest.importorskip("torch")
    fresh_python("import torch" + PRELUDE + "climb(lambda: matrix() @ X)")


def test_files_come_back_whole_or_raise_a_memory_error(fresh_python, tmp_path):
    script = f"""
        os.chdir({str(tmp_path)!r})
        ts.save("a.mtx", matrix())  # SciPy's threads have ended, and their stacks are then taken by others.
        import threading
        for _ in range(8):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        climb(*(lambda name=name: ts.save(name, matrix()) or ts.load(name).values for name in ("a.mtx", "a.npz")))
    """
    fresh_python(PRELUDE + textwrap.dedent(script))


def test_a_kernel_is_not_loaded_without_room_and_still_works_later(fresh_python):
    script = """
        A = ts.from_coo([1, 0], [0, 1])
        try:
            with room_of(4):
                A @ np.ones((2, 128), np.float32)
        except MemoryError as error:
            print(error)
        print((A @ np.ones((2, 128), np.float32)).sum())
    """
    refusal, total = fresh_python(PRELUDE + textwrap.dedent(script)).splitlines()
    assert (refusal.partition(" needs")[0], total) == ("loading a kernel", "256.0")


def test_a_product_goes_on_without_the_threads_that_are_refused(monkeypatch, threads, rng):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    A, X = ts.from_coo(*rng.integers(3000, size=(2, 100_000))), np.ones((3000, 128), np.float32)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setattr(launch, "borrowed_entry", lambda: None)
    monkeypatch.setattr(launch._launcher, "pool", Pool())
    threads(4)
    np.testing.assert_array_equal((A @ X)[:, 0], ts.row_nnz(A))


@pytest.mark.parametrize(
    "values",
    [None, [0.1, -0.0, np.inf, np.nan, 5e-324], np.array([2**64 - 1, 0, 1, 2, 3], np.uint64), np.arange(5) * 0.1j - 1],
)
def test_matrix_market_is_exact_without_scipys_threads(monkeypatch, tmp_path, values):
    monkeypatch.setattr(matrix_market, "has_room", lambda nbytes: False)
    monkeypatch.setattr(matrix_market, "_PYTHON_ENTRIES", 2)
    ts.save(tmp_path / "a.mtx", A := ts.from_coo([2, 0, 1, 1, 0], [0, 3, 1, 1, 2], values))
    loaded = ts.load(tmp_path / "a.mtx")
    assert (np.array(loaded.coo()).tolist(), loaded.values.tobytes()) == (
        np.array(A.coo()).tolist(),
        A.values.tobytes(),
    )


def test_a_file_too_large_for_memory_is_a_memory_error_that_names_it(monkeypatch, tmp_path):
    monkeypatch.setattr("tilesparse.runtime.limits.memory_bytes", lambda: 1000)
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n9000 1 0\n")
    np.savez(tmp_path / "a.npz", format="coo", shape=[1, 1], data=np.ones(200))
    for name in ("a.mtx", "a.npz"):
        with pytest.raises(MemoryError, match=f"{name}: .*cannot fit"):
            ts.load(tmp_path / name)
