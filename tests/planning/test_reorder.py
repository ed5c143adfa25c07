import numpy as np
import pytest
from structures import from_lists, planted, ragged

from tilesparse.planning.ordering.reorder import locality_orders


def changes(groups):
    return np.count_nonzero(np.diff(groups))


def test_two_interleaved_triangles_come_apart():
    order = locality_orders(from_lists([[2, 4], [3, 5], [0, 4], [1, 5], [0, 2], [1, 3]])).row_order
    assert changes(order % 2) == 1


@pytest.mark.parametrize(
    ("rows", "cols", "symmetric"), [(100, 100, True), (100, 100, False), (150, 40, False), (40, 150, False)]
)
def test_planted_communities_become_contiguous(rows, cols, symmetric):
    csr, row_group, col_group = planted(np.random.default_rng(0), 20, rows, cols, 30, symmetric=symmetric)
    orders = locality_orders(csr)
    assert changes(row_group[orders.row_order]) <= 25  # 19 is perfect, and the shuffled order has hundreds.
    assert changes(col_group[orders.col_order]) <= 40


def test_a_node_joined_to_every_other_hides_no_community():
    csr, group, _ = planted(np.random.default_rng(1), 20, 100, 100, 20, symmetric=True)
    rows = [[*row, csr.rows] for row in np.split(csr.indices, csr.indptr[1:-1])]
    order = locality_orders(from_lists([*rows, range(csr.rows)])).row_order
    assert changes(group[order[order < csr.rows]]) <= 25


@pytest.mark.parametrize(("rows", "cols", "longest"), [(0, 3, 0), (4, 4, 0), (1, 1, 3), (60, 7, 9), (7, 900, 200)])
def test_any_structure_gets_permutations_and_always_the_same(rows, cols, longest):
    csr = ragged(np.random.default_rng(2), rows, cols, longest)
    first, second = locality_orders(csr), locality_orders(csr)
    assert sorted(first.row_order) == list(range(rows))
    assert sorted(first.col_order) == list(range(cols))
    assert all(map(np.array_equal, first, second))


def test_the_order_does_not_depend_on_the_threads(threads):
    csr, orders = planted(np.random.default_rng(3), 50, 200, 200, 10, symmetric=True)[0], []
    for count in (1, 2, 5):
        threads(count)
        orders.append(locality_orders(csr).row_order.tolist())
    assert orders[0] == orders[1] == orders[2]
