"""What the message-passing operators take from a plan. No result shows it, since every order gives the same."""

import numpy as np

import tilesparse as ts
from tilesparse.backends.cpu.products import spmm
from tilesparse.ops import operand
from tilesparse.ops.executor import HOST


def test_rows_are_visited_in_the_plans_order_once_the_operand_outgrows_the_cache(monkeypatch):
    A, orders = ts.datasets.generate("arxiv", scale=0.01), []
    P, X = ts.plan(A, 128, reorder=True), np.ones((A.shape[0], 2), np.float32)
    P._planned.options = P._planned.options._replace(reorder="auto")  # Whether it would pay depends on the processor.
    planned = P._planned.analysis(False).program.order.tolist()
    assert planned != sorted(planned)

    for cached_bytes in (X.nbytes, X.nbytes - 1):
        monkeypatch.setattr(operand, "_CACHED_BYTES", cached_bytes)
        orders.append(P._operand.rows(X).schedule_on(HOST).pieces.owners.tolist())
    assert orders == [sorted(planned), planned]


def test_a_sum_and_a_mean_use_the_plans_tiles(monkeypatch, entries):
    P, windows, multiply = ts.plan(entries.matrix(), strategy="tiles"), [], spmm.spmm
    monkeypatch.setattr(spmm, "spmm", lambda *args: windows.append(len(args[0].windows)) or multiply(*args))
    for reduce in ("sum", "mean"):
        ts.aggregate(P, np.ones((9, 2, 3), np.float32), reduce=reduce)
    assert [count > 0 for count in windows] == [True, True]
