from functools import partial

import numpy as np
import pytest
import reference_messages as reference
from reference import as_numbers

import tilesparse as ts


def both(entries, **options):
    return partial(ts.edge_softmax, entries.matrix(), **options), partial(reference.edge_softmax, entries, **options)


@pytest.mark.parametrize("over", ["row", "col"])
@pytest.mark.parametrize("trailing", [(), (2, 3), (8,)])
def test_each_trailing_position_has_its_own(rig, check, entries, trailing, over):
    check(*both(entries, over=over), (63, *trailing))


def test_every_type(rig, check, entries, dtype):
    check(*both(entries), (63, 6), dtype=dtype)


def test_a_hub(rig, check, hubs, rng):
    check(*both(hubs), 10 * rng.normal(size=(len(hubs.row), 6)))


def test_known_faults(rig):
    weights = ts.edge_softmax(ts.from_coo([0, 0, 1, 1], [0, 1, 0, 1]), rig.array([0, 0, -900, -900]))
    assert as_numbers(weights).tolist() == [0.5] * 4


def test_infinities_and_nan_stay_within_their_row(rig):
    pairs = [(-np.inf, 3e38), (-3e38, -np.inf), (-np.inf, -np.inf), (np.inf, 0), (0, np.nan), (1e30, 1e30)]
    weights = ts.edge_softmax(ts.from_coo(np.arange(12) // 2, [0] * 12), rig.array(np.ravel(pairs)))
    np.testing.assert_array_equal(as_numbers(weights), [0, 1, 1, 0, *[np.nan] * 6, 0.5, 0.5])


def test_no_entries(rig):
    assert tuple(ts.edge_softmax(ts.from_coo([], [], shape=(2, 2)), rig.array(np.ones((0, 3)))).shape) == (0, 3)
