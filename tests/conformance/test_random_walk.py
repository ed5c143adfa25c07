"""Random walks: cases worked by hand, the distribution of whole walks against a plain reference, and bad input."""

import math
from collections import Counter

import numpy as np
import pytest
from reference import as_numbers
from scipy.stats import chisquare

import tilesparse as ts

pytestmark = pytest.mark.rigs(where=lambda rig: rig.backend != "triton")

# Sorted by row but not by column, with a duplicate, a loop, edges that go one way only, and the dead end 4.
ROW, COL = [0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3], [3, 1, 2, 2, 0, 4, 3, 2, 2, 1, 0, 1, 4]
WEIGHTS = [1, 4, 2, 1, 2, 3, 2, 0, 1, 2, 5, 0, 0]


def graph_of(rig, form):
    if form == "view":
        return ts.CsrView(rig.integers(np.searchsorted(ROW, range(6))), rig.integers(COL))
    return ts.from_coo(rig.integers(COL), rig.integers(ROW), shape=(5, 5)).T


def chances_of(start, length, p=1, q=1, weights=None):
    """The probability of each sequence of entries."""
    walks = [((), None, start, 1.0)]
    for _ in range(length):
        longer = []
        for entries, previous, node, chance in walks:
            shares = {k: weights[k] if weights else 1 for k in range(len(ROW)) if ROW[k] == node}
            for k in shares if entries else ():
                shares[k] /= p if COL[k] == previous else 1 if (COL[k], previous) in zip(ROW, COL, strict=True) else q
            total = sum(shares.values())
            longer += [((*entries, k), node, COL[k], chance * share / total) for k, share in shares.items() if share]
            longer += [] if total else [((*entries, -1), node, node, chance)]
        walks = longer
    return {entries: chance for entries, _, _, chance in walks}


def test_the_reference_gives_a_step_worked_by_hand():
    # From 0 to 1, and then back (1/2), to 2 twice (1 each, as 2 leads to 0), or to 3 or 4 (1/4 each).
    chances = chances_of(0, 2, p=2, q=4)
    assert [chances[1, k] for k in range(3, 8)] == pytest.approx(np.array([1, 1 / 2, 1 / 4, 1 / 4, 1]) / 3 / 3)


@pytest.mark.parametrize("form", ["matrix", "view"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.5, 3), (4, 0.5), (1e-300, 1e300), (1e300, 1e290)])
def test_whole_walks_have_the_right_distribution(rig, form, weights, p, q):
    count = 6000
    found = ts.random_walk(
        graph_of(rig, form), [0] * count, 3, p=p, q=q, weights=weights and rig.array(weights), seed=1
    )
    nodes, entries = (as_numbers(each).astype(int) for each in found)
    assert (nodes[:, 0] == 0).all()
    assert (nodes[:, 1:] == np.where(entries < 0, nodes[:, :-1], np.take(COL, entries))).all()
    counts = Counter(map(tuple, entries))
    chances = {walk: chance for walk, chance in chances_of(0, 3, p, q, weights).items() if chance > 1e-9}
    assert set(counts) <= set(chances)
    assert chisquare([counts[walk] for walk in chances], [count * each for each in chances.values()]).pvalue > 1e-4


def test_entry_ids_and_weights_are_in_entry_order(rig):
    A = ts.from_coo(rig.integers([2, 1, 0, 1], "int32"), rig.integers([3, 0, 1, 2], "int32"), shape=(4, 4))
    nodes, entry_ids = ts.random_walk(A, rig.integers([0, 3]), 4, weights=rig.array([1, 0, 1, 3e38], "float32"))
    assert as_numbers(nodes).tolist() == [[0, 1, 2, 3, 3], [3] * 5]
    assert as_numbers(entry_ids).tolist() == [[2, 3, 0, -1], [-1] * 4]
    assert (type(nodes), nodes.dtype) == (type(like := rig.integers([0], "int32")), like.dtype)


@pytest.mark.parametrize(("start", "length"), [([], 3), ([1, 4], 0)])
def test_there_may_be_no_walks_or_no_steps(rig, start, length):
    nodes, entry_ids = ts.random_walk(graph_of(rig, "view"), start, length)
    assert (tuple(nodes.shape), tuple(entry_ids.shape)) == ((len(start), length + 1), (len(start), length))
    assert as_numbers(nodes)[:, 0].tolist() == start


def test_a_graph_may_have_no_entries(rig):
    found = ts.random_walk(ts.CsrView(rig.integers([0, 0]), rig.integers([])), [0], 2, q=2)
    assert [as_numbers(each).tolist() for each in found] == [[[0, 0, 0]], [[-1, -1]]]


@pytest.mark.parametrize("options", [{}, {"q": 2}, {"weights": [1, 1]}])
@pytest.mark.parametrize(
    ("indptr", "indices", "error", "message"),
    [
        ([0, 1, 2], [1, 2], IndexError, r"A.indices\[1\] is 2"),
        ([0, 1, 2], [1, -1], IndexError, r"A.indices\[1\] is -1"),
        ([0, 1, 3], [1, 0], ValueError, "row 1 runs from 1 to 3"),
        ([0, 1, 0], [1, 0], ValueError, "row 1 runs from 1 to 0"),
        ([-(2**62), 1, 2], [1, 0], ValueError, "row 0 runs from -"),
    ],
)
def test_a_fault_in_a_view_is_an_error_when_it_is_met(rig, indptr, indices, error, message, options):
    with pytest.raises(error, match=message):
        ts.random_walk(ts.CsrView(rig.integers(indptr), rig.integers(indices)), [0], 3, **options)


@pytest.mark.parametrize("bad", [-1, math.inf, math.nan])
@pytest.mark.parametrize("length", [1, 9])
def test_a_bad_weight_is_an_error_only_if_it_is_met(rig, bad, length):
    A, weights = ts.from_coo(rig.integers([1, 0, 1]), rig.integers([1, 0, 1])), rig.array([1, 1, bad])
    assert not as_numbers(ts.random_walk(A, [0], length, weights=weights).nodes).any()
    with pytest.raises(ValueError, match=r"weights\[2\] is"):
        ts.random_walk(A, [1], length, weights=weights)


def metapath_of(rig, form):
    """Three authors, of whom the last wrote nothing, and two papers."""
    if form == "view":
        forwards = ts.CsrView(rig.integers([0, 2, 3, 3]), rig.integers([0, 1, 1]))
        return [forwards, ts.CsrView(rig.integers([0, 1, 3]), rig.integers([0, 0, 1]))]
    wrote = ts.from_coo(rig.integers([0, 0, 1]), rig.integers([0, 1, 1]), shape=(3, 2))
    return [wrote, wrote.T]


@pytest.mark.parametrize("form", ["matrix", "view"])
def test_a_metapath_takes_its_matrices_in_turn(rig, form):
    count, weights = 4000, [rig.array([1, 3, 1]), None]
    found = ts.random_walk(metapath_of(rig, form), [0] * count, 3, weights=weights, seed=1)
    nodes, entries = (as_numbers(each).astype(int) for each in found)
    chances = {(0, 0, 0, 0): 2, (0, 0, 0, 1): 6, (0, 1, 0, 0): 3, (0, 1, 0, 1): 9, (0, 1, 1, 1): 12}  # in 32nds
    counts = Counter(map(tuple, nodes))
    assert set(counts) == set(chances)
    assert chisquare([counts[walk] for walk in chances], [count * each / 32 for each in chances.values()]).pvalue > 1e-4
    assert (entries == nodes[:, :-1] + nodes[:, 1:]).all()  # Here an entry's id is the sum of its ends.


@pytest.mark.parametrize("form", ["matrix", "view"])
def test_a_dead_end_stops_a_metapath_for_good(rig, form):
    found = ts.random_walk(metapath_of(rig, form), [2, 1], 2, weights=[rig.array([1, 1, 0]), None])
    assert [as_numbers(each).tolist() for each in found] == [[[2, 2, 2], [1, 1, 1]], [[-1, -1], [-1, -1]]]


def test_a_metapath_must_fit_together_as_far_as_it_is_walked(rig):
    wrote, by = metapath_of(rig, "matrix")
    assert as_numbers(ts.random_walk([wrote], [1], 1).nodes).tolist() == [[1, 1]]
    with pytest.raises(ValueError, match=r"A\[0\] must be square"):
        ts.random_walk([wrote], [1], 2)
    with pytest.raises(ValueError, match=r"A\[1\] must have a column for each of A\[2\]'s 2 rows"):
        ts.random_walk([wrote, by, wrote.T], [1], 3)
    with pytest.raises(ValueError, match=r"weights\[1\]\[2\] is -1"):
        ts.random_walk([wrote, by], [1], 2, weights=[None, rig.array([1, 1, -1])])
    with pytest.raises(IndexError, match=r"A\[0\].indices\[0\] is 2"):
        ts.random_walk([ts.CsrView(rig.integers([0, 1]), rig.integers([2])), by], [0], 2)
    with pytest.raises(ValueError, match="p and q must be 1"):
        ts.random_walk([wrote, by], [1], 2, q=2)
    with pytest.raises(ValueError, match="an item for each of the 2"):
        ts.random_walk([wrote, by], [1], 2, weights=[1, 1, 1])
    with pytest.raises(ValueError, match="at least one matrix"):
        ts.random_walk([], [1], 2)
