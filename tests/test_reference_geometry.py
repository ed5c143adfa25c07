"""The references for points and matching, on cases worked by hand."""

import numpy as np
from reference_geometry import farthest, matching, neighbours

LINE = np.array([[0.0], [2.0], [4.0], [2.0], [9.0]])


def test_neighbours_come_by_distance_and_then_by_id():
    assert neighbours(LINE, np.array([[3.0], [8.0]]), 4) == [[1, 2, 3, 0], [4, 2, 1, 3]]
    assert neighbours(LINE, LINE, r=2, exclude_self=True) == [[], [3], [], [1], []]
    assert neighbours(LINE, LINE, 2, indptr=[0, 1, 5]) == [[0], [1, 3], [2, 1], [1, 3], [4, 2]]


def test_each_sample_is_the_farthest_and_none_comes_twice():
    assert farthest(LINE, 5, 1) == [1, 4, 0, 2, 3]


def test_a_node_takes_its_heaviest_free_neighbour_and_then_the_earliest():
    row, col = [0, 0, 0, 1, 2, 3], [0, 1, 2, 3, 0, 1]
    assert matching(row, col, [9, 2, 1, 1, 1, 1], [0, 2, 1, 3]) == [0, 0, 2, 3]
    assert matching(row, col, [1] * 6, [0, 2, 1, 3]) == [0, 1, 0, 1]
