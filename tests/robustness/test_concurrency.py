"""Every operator gives the same bits with any threads, callers and forks, on a matrix with work for seven threads."""

import hashlib
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilesparse as ts

NODES, NNZ = 4000, 450_000


@pytest.fixture(scope="module")
def arrays():
    """With a hub among the rows and one among the columns."""
    rng = np.random.default_rng(0)
    row, col = rng.integers(NODES, size=(2, NNZ))
    row[:20_000], col[-20_000:] = 5, 9
    return row, col, rng.random(NNZ, np.float32), rng.random((NODES, 7), np.float32)


@pytest.fixture(scope="module")
def everything(arrays):
    """A function from a matrix to the digest of each operator's result."""
    row, _, values, X = arrays
    heads, E, rows = X[:, :6].reshape(-1, 2, 3), np.stack([values, -values], 1)[..., None], np.arange(NODES)
    thin = ts.from_coo(rows, rows // 16, X[:, 0], shape=(NODES, NODES))

    def results(A):
        yield from (A @ X, A.T @ X, A @ X[:, 0], ts.plan(A, 7, strategy="hybrid", reorder=True) @ X)
        yield ts.plan(A, 1, strategy="amb") @ X[:, 0]
        yield from ((product := A @ thin).values, *product.coo())
        yield from (ts.aggregate(A, heads, E, reduce=reduce) for reduce in ("mean", "max"))
        yield from (ts.sddmm(A, heads, heads, op=op) for op in ("dot", "add"))
        yield ts.edge_softmax(A, X[row, :6], over="col")
        yield ts.attention(A, heads, heads, heads, bias=E[..., 0], dropout=0.25, seed=3)
        yield ts.segment_reduce(heads[row], A.csr()[0], reduce="max")
        yield from (*ts.sample_rows(A, rows, 20, weights=values, seed=1), *ts.topk_rows(A, rows, 20, values))
        yield from (ts.submatrix(A, rows[::-1], rows[::2]).entry_ids, ts.sort(A).entry_ids)

    return lambda A: [hashlib.sha256(result.tobytes()).hexdigest() for result in results(A)]


@pytest.fixture(scope="module")
def alone(arrays, everything):
    before = ts.get_num_threads()
    ts.set_num_threads(1)
    found = everything(ts.from_coo(*arrays[:3]))
    ts.set_num_threads(before)
    return found


@pytest.mark.parametrize("count", [2, 7])
def test_the_thread_count_changes_no_bit(arrays, everything, alone, threads, count):
    threads(count)
    assert everything(ts.from_coo(*arrays[:3])) == alone


def test_several_callers_may_be_the_first_to_use_one_matrix(arrays, everything, alone, threads):
    threads(7)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(everything, [ts.from_coo(*arrays[:3])] * 3)) == [alone] * 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_may_be_forked_while_another_thread_is_at_work(arrays, everything, alone, threads):
    def check():
        assert everything(A) == alone

    threads(7)
    A = ts.from_coo(*arrays[:3])
    with ThreadPoolExecutor(1) as pool:
        beside, child = pool.submit(check), multiprocessing.get_context("fork").Process(target=check, daemon=True)
        A @ arrays[3]
        child.start()
        child.join(120)
    assert (beside.exception(), child.exitcode) == (None, 0)
