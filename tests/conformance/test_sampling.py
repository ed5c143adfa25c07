"""The samplers' distributions, by seeded chi-square tests. A row that is asked for again is drawn afresh."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from reference import as_numbers
from scipy.stats import chisquare

import tilesparse as ts

pytestmark = pytest.mark.rigs(where=lambda rig: rig.backend != "triton")
DRAWS = 30_000


def draws(rig, length, fanout, seed=0, count=DRAWS, **options):
    A = ts.from_coo(rig.integers([1] * length), rig.integers(range(length)))
    found = ts.sample_rows(A, rig.integers([1] * count), fanout, seed=seed, **options).entry_ids
    return as_numbers(found).astype(int).reshape(count, fanout)


def assert_distribution(outcomes, chances):
    counts = Counter(outcomes)
    assert set(counts) <= set(chances)
    assert (
        chisquare([counts[key] for key in chances], [counts.total() * chance for chance in chances.values()]).pvalue
        > 1e-3
    )


@pytest.mark.parametrize(("length", "fanout"), [(3, 2), (7, 3), (12, 10)])
def test_every_subset_is_as_likely(rig, length, fanout):
    subsets = list(itertools.combinations(range(length), fanout))
    assert_distribution(map(tuple, np.sort(draws(rig, length, fanout))), dict.fromkeys(subsets, 1 / len(subsets)))


@pytest.mark.parametrize(
    "weights", [None, [1, 0, 2, 5], [2.0**125, 0, 2.0**127, 2.0**127], [2.0**-120, 0, 2.0**-119, 2.0**-120]]
)
def test_draws_with_replacement_are_independent_and_in_proportion(rig, weights):
    shares = np.divide(weights or [1] * 4, sum(weights or [1] * 4))
    chances = {pair: math.prod(shares[list(pair)]) for pair in itertools.product(np.flatnonzero(shares), repeat=2)}
    found = draws(rig, 4, 2, weights=weights and rig.array(weights), replace=True)
    assert_distribution(map(tuple, found), chances)


def test_every_subset_of_the_entries_that_are_not_excluded_is_as_likely(rig):
    subsets = list(itertools.combinations([1, 4, 5, 6], 2))
    found = draws(rig, 8, 2, exclude=rig.integers([7, 2, 0, 3, 2]))
    assert_distribution(map(tuple, np.sort(found)), dict.fromkeys(subsets, 1 / len(subsets)))


def test_weighted_draws_without_replacement_are_as_if_one_after_another(rig):
    shares, chances = {0: 0.1, 2: 0.2, 3: 0.3, 5: 0.4}, Counter()
    for first, second in itertools.permutations(shares, 2):
        chances[min(first, second), max(first, second)] += shares[first] * shares[second] / (1 - shares[first])
    found = draws(rig, 6, 2, weights=rig.array([1, 0, 2, 3, 50, 4]), exclude=rig.integers([4]))
    assert_distribution(map(tuple, np.sort(found)), chances)


def test_a_seed_fixes_the_draw_and_neighbouring_seeds_and_rows_are_independent(rig):
    first, again, second = (draws(rig, 3, 1, seed)[:, 0] for seed in (5, 5, 6))
    assert (first == again).all()
    for left, right in [(first, second), (first[1:], first[:-1]), (first[1:], second[:-1])]:
        assert_distribution(zip(left, right, strict=True), dict.fromkeys(itertools.product(range(3), repeat=2), 1 / 9))
    assert (draws(rig, 3, 1, None, 50) != draws(rig, 3, 1, None, 50)).any()


def test_negligible_weights_are_not_drawn_however_many_they_are(rig):
    weights = rig.array(np.r_[1, np.full(10**6 - 1, 1e-30)])
    A = ts.from_coo(*[rig.integers(np.zeros(10**6))] * 2)
    assert not as_numbers(ts.sample_rows(A, [0], 10**4, weights=weights, replace=True, seed=0).entry_ids).any()
    assert as_numbers(ts.sample_rows(A, [0], 1, weights=weights, seed=4).entry_ids).tolist() == [0]


@pytest.mark.rigs(
    where=lambda rig: (
        rig.backend == "cpu" or (rig.framework != "mindspore" and rig.device == "cpu" and rig.backend == "portable")
    )
)
def test_subnormal_weights_keep_their_proportions(rig):
    assert_distribution(draws(rig, 2, 1, weights=rig.array([2.0**-140, 3 * 2.0**-140]))[:, 0], {0: 0.25, 1: 0.75})
