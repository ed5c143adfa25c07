import numpy as np
import pytest
import reference_messages as reference
from reference import as_numbers

import tilesparse as ts

SCORES = pytest.mark.parametrize("score", ["dot", "additive"])


def both(entries, A=None, *, dropout=0.0, **options):
    """The reference takes its mask from the weights that the cpu back end returns."""
    A, kept = entries.matrix() if A is None else A, 1.0
    if dropout:
        with ts.use_backend("cpu"):
            operands = [np.zeros((size, 2, 3), np.float32) for size in (*entries.shape, entries.shape[1])]
            kept = (ts.attention(A, *operands, dropout=dropout, seed=7, return_weights=True).weights > 0) / (
                1 - dropout
            )

    def ours(query, key, value, bias=None):
        return ts.attention(A, query, key, value, bias=bias, dropout=dropout, seed=7, **options)

    return ours, lambda *operands: reference.attention(entries, *operands, kept=kept, **options)


def shapes(entries, score):
    """Additive keys are given outright, so large that no sum lands on the bend of the leaky ReLU."""
    rows, cols = entries.shape
    if score == "dot":
        return (rows, 2, 3), (cols, 2, 3), (cols, 2, 3)
    return (rows, 2), np.resize([2.25, -2.5, -2.125, 2.75, -3], (cols, 2)), (cols, 2, 3)


@SCORES
def test_both_scores_in_every_type(rig, check, entries, score, dtype):
    check(*both(entries, score=score), *shapes(entries, score), dtype=dtype)


@pytest.mark.parametrize("options", [{"score": "dot", "scale": -1.5}, {"score": "additive", "negative_slope": 0.7}])
def test_a_bias_and_dropout_under_a_plan(rig, check, entries, options):
    P = rig.plan(entries.matrix(), reorder=True)
    check(*both(entries, P, dropout=0.4, **options), *shapes(entries, options["score"]), (63, 2))


@SCORES
def test_hubs(rig, check, hubs, score):
    check(*both(hubs, score=score, dropout=0.3), *shapes(hubs, score), (len(hubs.row), 2))


def test_heads_broadcast_and_the_value_has_a_depth_of_its_own(rig, check, entries):
    check(*both(entries), (13, 2, 19), (9, 1, 19), (9, 1, 3), (63, 1))


def test_a_hub_may_be_masked_all_but_for_one_entry(rig, check, hubs):
    bias = np.where(hubs.row == 2, -np.inf, 0)[:, None].repeat(2, 1)
    bias[np.flatnonzero(hubs.row == 2)[-1], 0] = 0
    found = as_numbers(check(*both(hubs), *shapes(hubs, "dot"), bias, gradients=False))
    assert (np.isfinite(found[2, 0]).all(), np.isnan(found[2, 1]).all(), found[1].any()) == (True, True, False)


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
def test_a_huge_bias_throughout_a_row_leaves_its_weights_even(rig):
    A, ones = ts.from_coo([0] * 4, range(4)), rig.array(np.ones((4, 2, 3)))
    bias = rig.array(np.full((4, 2), -1e30))
    [found] = rig.gradients(lambda value: ts.attention(A, ones[:1], ones, value, bias=bias), [ones], ones[:1])
    assert (found == 0.25).all()


@SCORES
def test_the_weights_that_are_returned_make_the_output(rig, check, entries, rng, score):
    A, options = entries.matrix(), {"score": score, "dropout": 0.5, "seed": 2**64 - 1}
    operands = [
        rig.array(rng.normal(size=each) if isinstance(each, tuple) else each) for each in shapes(entries, score)
    ]
    output, weights = ts.attention(A, *operands, return_weights=True, **options)
    expected = reference.aggregate(entries, as_numbers(operands[2]), as_numbers(weights)[:, :, None])
    reference.assert_close(output, expected)
    reference.assert_close(ts.attention(A, *operands, **options), expected)


def test_the_weights_have_gradients(rig, check, entries):
    A, value = entries.matrix(), rig.array(np.ones((9, 2, 3)))
    check(
        lambda query, key: ts.attention(A, query, key, value, scale=1, return_weights=True).weights,
        lambda query, key: reference.edge_softmax(entries, reference.sddmm(entries, query, key)),
        *shapes(entries, "dot")[:2],
    )


def test_dropping_everything_and_having_nothing_give_zeros(rig, check, entries):
    ones = rig.array(np.ones((2, 2, 3)))
    assert not as_numbers(ts.attention(ts.from_coo([0, 1], [0, 1]), ones, ones, ones, dropout=1)).any()
    empty = entries._make([(2, 2), np.zeros(0, int), np.zeros(0, int), None])
    check(*both(empty), *shapes(empty, "dot"), gradients=rig.framework == "torch")


def test_a_masked_nan_in_a_hub_is_not_lost(rig, check, hubs):
    own, value = np.flatnonzero(hubs.row == 2), np.ones((5, 2, 3))
    bias, last = np.where(hubs.row == 2, -np.inf, 0)[:, None].repeat(2, 1), hubs._replace(col=hubs.col.copy())
    bias[own[-1]], last.col[own], last.col[own[0]], value[4] = 0, 1, 4, np.nan
    assert np.isnan(as_numbers(check(*both(last), (5, 2, 3), (5, 2, 3), value, bias, gradients=False))[2]).all()
