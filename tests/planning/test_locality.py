import numpy as np
from structures import DEVICE, from_lists, in_order

from tilesparse.planning.ordering.locality import Misses, count_misses

SMALL_CACHES = DEVICE._replace(near_rows=2, far_rows=4)
ALTERNATING = from_lists([[0, 1], [2, 3], [0, 1], [2, 3]])


def test_rows_that_evict_each_other_miss_the_near_cache_alone():
    assert count_misses(ALTERNATING, in_order(ALTERNATING), SMALL_CACHES) == Misses(near=4, far=0, first=4)


def test_a_good_order_misses_only_at_first():
    assert count_misses(ALTERNATING, np.array([0, 2, 1, 3], np.int32), SMALL_CACHES) == Misses(0, 0, 4)


def test_a_sweep_longer_than_both_caches_misses_both():
    csr = from_lists([range(5), range(5)])
    assert count_misses(csr, in_order(csr), SMALL_CACHES) == Misses(5, 5, 5)
