"""The reference itself, by cases worked by hand."""

import reference_structure as reference

PAIRS = [(2, 1), (0, 2), (1, 0), (0, 1)]


def test_rows_keep_their_entries_ids():
    assert reference.csr(PAIRS, 4) == ([0, 2, 3, 4, 4], [2, 1, 0, 1], [1, 3, 2, 0])


def test_parts_are_renumbered_in_the_order_given():
    assert reference.submatrix(PAIRS, [2, 0], [1, 0]) == ([(0, 0), (1, 0)], [0, 3])
    assert reference.to_block(PAIRS, [0], [3, 1]) == ([(0, 1), (0, 2)], [0, 1, 2])


def test_a_tie_in_rank_goes_to_the_lowest_entry():
    assert [reference.topk(PAIRS, 0, 1, [0, 5, 0, 5], largest) for largest in (True, False)] == [[1], [1]]
    assert reference.topk(PAIRS, 0, -1, [0, 4, 0, 5], True) == [3, 1]


def test_a_level_is_in_the_order_found():
    assert reference.bfs([(0, 2), (0, 1), (2, 3), (1, 3)], [0]) == [([0], []), ([2, 1], [0, 1]), ([3], [2])]
