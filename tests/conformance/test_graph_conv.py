"""The fused layer against its plain definition."""

from functools import partial

import numpy as np
import pytest
import reference_messages as reference
from reference import as_numbers

import tilesparse as ts


def random_entries(rng, rows, cols, count):
    """With duplicates, a dense corner, and a last row that is empty."""
    corner = np.indices((min(rows - 1, 8), min(cols, 9))).reshape(2, -1)
    row, col = rng.permutation(np.hstack([corner, rng.integers([[rows - 1], [cols]], size=(2, count))]), axis=1)
    return (rows, cols), row, col, None


def layer(A, X, weight, root_weight=None, bias=None, **options):
    return ts.graph_conv(A, X, weight, root_weight=root_weight, bias=bias, **options)


def matrix_of(entries):
    shape, row, col, values = entries
    return ts.from_coo(row, col, values, shape=shape)


@pytest.mark.parametrize(("inner", "width"), [(5, 19), (19, 5), (8, 8)])
@pytest.mark.parametrize(("shape", "reduce"), [((21, 21), "mean"), ((9, 30), "sum")])
def test_with_every_term(rig, check, prepare, rng, shape, reduce, inner, width):
    entries, options = random_entries(rng, *shape, 60), {"activation": "relu", "reduce": reduce}
    ours = partial(layer, prepare(matrix_of(entries)), **options)
    shapes = (shape[1], inner), (inner, width), (inner, width), (width,)
    check(ours, partial(reference.graph_conv, entries, **options), *shapes)


def test_in_every_type(rig, check, rng, dtype):
    entries = random_entries(rng, 13, 11, 30)
    check(partial(layer, matrix_of(entries)), partial(reference.graph_conv, entries), (11, 3), (3, 4), dtype=dtype)


@pytest.mark.parametrize(("inner", "width"), [(3, 4), (4, 3)])
def test_constant_and_live_values(rig, check, rng, inner, width):
    entries = random_entries(rng, 10, 10, 30)
    A, values = matrix_of(entries), rng.integers(-8, 9, len(entries[1])).astype(np.float32) / 4
    theirs, shapes = partial(reference.graph_conv, entries, reduce="mean"), [(10, inner), (inner, width)]
    check(partial(layer, A.with_values(values), reduce="mean"), partial(theirs, values=values), *shapes)
    check(
        lambda values, *arrays: layer(A.with_values(values), *arrays, reduce="mean"),
        lambda values, *arrays: theirs(*arrays, values=values),
        values,
        *shapes,
    )


@pytest.mark.parametrize(("inner", "width"), [(2, 3), (3, 2)])
def test_hubs(rig, check, hubs, rng, inner, width):
    """With small integers, so that the long sums are exact."""
    options = {"activation": "relu", "reduce": "mean"}
    arrays = [rng.integers(-3, 4, shape) for shape in [(5, inner), (inner, width), (inner, width)]]
    ours, theirs = partial(layer, matrix_of(hubs), **options), partial(reference.graph_conv, hubs, **options)
    check(ours, theirs, *arrays, (width,))


@pytest.mark.rigs(where=lambda rig: rig.backend == "cpu")
@pytest.mark.parametrize(("inner", "width"), [(150, 131), (131, 150)])
def test_rows_of_several_strips_in_several_tasks(rig, check, prepare, rng, inner, width):
    entries = random_entries(rng, 1100, 1100, 9000)
    shapes = (1100, inner), (inner, width), (inner, width), (width,)
    check(partial(layer, prepare(matrix_of(entries))), partial(reference.graph_conv, entries), *shapes)


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
@pytest.mark.parametrize(("inner", "width"), [(3, 4), (4, 3), (4, 4)])
@pytest.mark.parametrize("learnt", range(4))
def test_the_gradient_of_one_operand_alone(rig, check, rng, learnt, inner, width):
    entries, options = random_entries(rng, 10, 10, 30), {"activation": "relu", "reduce": "mean"}
    arrays = [rig.array(rng.normal(size=shape)) for shape in [(10, inner), (inner, width), (inner, width), (width,)]]
    numbers = [as_numbers(array).astype(float) for array in arrays]
    check(
        lambda own: layer(matrix_of(entries), *arrays[:learnt], own, *arrays[learnt + 1 :], **options),
        lambda own: reference.graph_conv(entries, *numbers[:learnt], own, *numbers[learnt + 1 :], **options),
        numbers[learnt],
    )


@pytest.mark.parametrize(("rows", "inner", "width"), [(0, 2, 3), (3, 0, 3), (3, 2, 0), (3, 2, 3)])
def test_without_rows_features_or_entries(rig, check, rows, inner, width):
    entries = (rows, 4), np.zeros(0, int), np.zeros(0, int), None
    shapes = (4, inner), (inner, width), (inner, width), (width,)
    check(partial(layer, matrix_of(entries)), partial(reference.graph_conv, entries), *shapes)


def test_relu_keeps_a_nan(rig):
    A, X = ts.from_coo([0, 1, 2], [0, 1, 2]), rig.array([[np.nan], [-np.inf], [np.inf]])
    found = ts.graph_conv(A, X, rig.array([[1.0]]), activation="relu")
    np.testing.assert_array_equal(as_numbers(found), [[np.nan], [0], [np.inf]])
