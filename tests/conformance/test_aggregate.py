from functools import partial

import numpy as np
import pytest
import reference_messages as reference
from reference import as_numbers

import tilesparse as ts

differentiable = pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
REDUCTIONS = ["sum", "mean", "max", "min"]


def both(entries, A=None, **options):
    A = entries.matrix() if A is None else A
    return partial(ts.aggregate, A, **options), partial(reference.aggregate, entries, **options)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
def test_every_operation_and_reduction(rig, check, entries, op, reduce):
    check(*both(entries, op=op, reduce=reduce), (9, 2, 3), (63, 2, 1))


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_one_operand_is_the_message(rig, check, make_entries, reduce):
    entries = make_entries(rows=9, cols=13)
    ours, theirs = both(entries, op="div", reduce=reduce)
    check(ours, theirs, (13, 2, 3))
    check(lambda E: ours(None, E), lambda E: theirs(None, E), (63, 6))


@pytest.mark.parametrize(("op", "reduce"), [("mul", "sum"), ("sub", "max")])
@pytest.mark.parametrize(
    ("x", "e"),
    [((), ()), ((6,), ()), ((), (6,)), ((6,), (6,)), ((3, 2), (2,)), ((3, 1), (1, 2)), ((1, 3, 1), (2, 1, 1))],
)
def test_trailing_axes_broadcast(rig, check, entries, x, e, op, reduce):
    check(*both(entries, op=op, reduce=reduce), (9, *x), (63, *e))


@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_one_vector_serves_every_head(rig, check, entries, hubs, reduce):
    check(*both(entries, reduce=reduce), (9, 1, 3), (63, 2, 1))
    check(*both(hubs, rig.plan(hubs.matrix(), reorder=True), reduce=reduce), (5, 3), (len(hubs.row), 2, 1))


@pytest.mark.parametrize(("e", "reduce"), [((), "sum"), ((), "mean"), ((2, 1), "max")])
def test_every_type(rig, check, entries, dtype, e, reduce):
    check(*both(entries, reduce=reduce), (9, 2, 3), (63, *e), dtype=dtype)


@pytest.mark.parametrize(("e", "reduce"), [((), "mean"), ((2, 1), "sum"), ((2, 1), "min")])
def test_a_plan_and_its_transpose_give_the_same_answers(rig, check, entries, e, reduce):
    P = rig.plan(entries.matrix(), strategy="tiles", reorder=True)
    check(*both(entries, P, reduce=reduce), (9, 2, 3), (63, *e))
    check(*both(entries.T, P.T, reduce=reduce), (13, 2, 3))


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_a_hub(rig, check, hubs, rng, reduce):
    spaced = 1 + rng.permuted(np.tile(np.arange(len(hubs.row)), (2, 1)), axis=1).T[:, :, None] / 1024
    check(*both(hubs, rig.plan(hubs.matrix(), reorder=True), reduce=reduce), (5, 2, 3), spaced)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_infinities_are_kept_and_nan_propagates(rig, check, entries, rng, reduce):
    X = rng.normal(size=(9, 2, 3))
    X[:, 0, 0], X[:, 0, 1], X[2, 0, 2], X[1, 1, 0], X[3, 1, 0], X[4, 1, 1] = (
        -np.inf,
        np.inf,
        np.nan,
        np.inf,
        -np.inf,
        np.inf,
    )
    check(*both(entries, reduce=reduce), X, gradients=False)
    check(*both(entries, op="add", reduce=reduce), X, (63, 2, 1), gradients=False)


@differentiable
@pytest.mark.parametrize("reduce", ["max", "min"])
@pytest.mark.parametrize("fill", [0, np.inf, -np.inf, np.nan])
def test_a_tie_goes_to_the_lowest_entry_id(rig, hubs, reduce, fill):
    A, E = rig.plan(hubs.matrix(), reorder=True), np.full((len(hubs.row), 6), fill)
    firsts = [int(np.argmax(hubs.row == row)) for row in (0, 2, 3)]
    if np.isnan(fill):  # The first NaN beats any number before it.
        E[firsts[1]], firsts[1] = 5, int(np.flatnonzero(hubs.row == 2)[1])
    [found] = rig.gradients(
        lambda E: ts.aggregate(A, None, E, reduce=reduce), [rig.array(E)], rig.array(np.ones((5, 6)))
    )
    assert (np.flatnonzero(found.all(1)).tolist(), found.sum()) == (sorted(firsts), 18)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(("shape", "nnz", "width"), [((3, 3), 0, 2), ((0, 2), 0, 2), ((2, 0), 0, 2), ((2, 2), 1, 0)])
def test_nothing_to_reduce_gives_zeros(rig, check, entries, shape, nnz, width, reduce):
    empty = entries._make([shape, np.zeros(nnz, int), np.zeros(nnz, int), None])
    check(*both(empty, reduce=reduce), (shape[1], width), (nnz, width), gradients=rig.framework == "torch")


def test_known_faults(rig):
    def reduced(A, x, reduce, dtype="float32"):
        return as_numbers(ts.aggregate(A, rig.array(x, dtype), reduce=reduce)).tolist()

    assert reduced(ts.from_edge_index([[0], [1]]), [3, 8], "max") == [0, 3]
    assert reduced(ts.from_coo([], [], shape=(3, 3)), [1, 2, 3], "mean") == [0, 0, 0]
    assert reduced(ts.from_coo([0] * 3, [0] * 3, [5.0] * 3), [2], "sum") == [6]
    long = ts.from_coo([0] * 4096, [0] * 4096)
    assert (reduced(long, [1], "sum", "float16"), reduced(long, [100], "mean", "float16")) == ([4096], [100])
    row, col = np.c_[np.indices((16, 64)).reshape(2, -1), [16, 70]]
    assert reduced(rig.plan(ts.from_coo(row, col), strategy="hybrid"), [-4] * 71, "max") == [-4] * 17


@differentiable
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_an_empty_row_passes_no_gradient(rig, reduce):
    function = partial(ts.aggregate, ts.from_edge_index([[0], [1]]), op="div", reduce=reduce)
    found = rig.gradients(function, [rig.array([3, 8]), rig.array([2])], rig.array([np.inf, 4]))
    assert [each.tolist() for each in found] == [[2, 0], [-3]]


@pytest.mark.rigs(where=lambda rig: rig.backend != "triton" or rig.device != "cpu")  # The interpreter is too slow.
def test_the_sum_of_a_huge_row_does_not_drift(rig):
    count = 500_000
    A, tenths = ts.from_coo(np.zeros(count, int), np.arange(count)), rig.array(np.full(count, 0.1))
    for found in (ts.aggregate(A, tenths, reduce="mean"), ts.aggregate(A, None, tenths, reduce="mean")):
        assert as_numbers(found)[0] == pytest.approx(0.1, rel=2e-4)
