from functools import partial

import numpy as np
import pytest
import reference_messages as reference

import tilesparse as ts

OPS = ["dot", "add", "sub", "mul", "div"]


def both(entries, A=None, **options):
    A = entries.matrix() if A is None else A
    return partial(ts.sddmm, A, **options), partial(reference.sddmm, entries, **options)


@pytest.mark.parametrize("op", OPS)
def test_every_operation(rig, check, entries, op):
    check(*both(entries, op=op), (13, 2, 3), (9, 2, 3))


@pytest.mark.parametrize("op", ["dot", "div"])
@pytest.mark.parametrize(("x", "y"), [((), ()), ((6,), ()), ((6, 1), (1,)), ((2, 1), (3,)), ((41,), (41,))])
def test_trailing_axes_broadcast(rig, check, entries, x, y, op):
    check(*both(entries, op=op), (13, *x), (9, *y))


@pytest.mark.parametrize("op", ["dot", "mul"])
def test_every_type(rig, check, entries, dtype, op):
    check(*both(entries, op=op), (13, 6), (9, 6), dtype=dtype)
    check(*both(entries, op=op), (13, 1), (9, 6), dtype=dtype)


@pytest.mark.parametrize("op", ["dot", "sub"])
def test_hubs_under_a_plan_and_its_transpose(rig, check, hubs, op):
    P = rig.plan(hubs.matrix(), reorder=True)
    check(*both(hubs, P, op=op), (5, 2, 3), (5, 2, 3))
    check(*both(hubs.T, P.T, op=op), (5, 2, 3), (5, 2, 3), gradients=False)


def test_an_infinity_counts_once_wherever_it_is(rig, check, entries):
    Y = np.ones((9, 41))
    Y[np.arange(9), np.arange(32, 41)] = np.inf
    check(*both(entries), (13, 41), Y, gradients=False)


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
def test_a_zero_that_no_entry_divides_by_gets_no_gradient(rig):
    function = partial(ts.sddmm, ts.from_coo([0], [0], shape=(1, 2)), op="div")
    found = rig.gradients(function, [rig.array([6]), rig.array([2, 0])], rig.array([1]))
    assert [each.tolist() for each in found] == [[0.5], [-1.5, 0]]


@pytest.mark.parametrize("op", ["dot", "add"])
@pytest.mark.parametrize(("nnz", "width"), [(0, 3), (1, 0)])
def test_no_entries_and_no_width(rig, check, entries, nnz, width, op):
    empty = entries._make([(2, 2), np.zeros(nnz, int), np.zeros(nnz, int), None])
    check(*both(empty, op=op), (2, width), (2, width), gradients=rig.framework == "torch")
