"""Planning's work and memory follow the size of a matrix, whatever its shape."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from structures import DEVICE, from_lists, from_scipy, planted

from tilesparse.planning.ordering import choice, communities
from tilesparse.planning.ordering.reorder import locality_orders
from tilesparse.planning.planner import Options, analyse
from tilesparse.runtime.memory import release_idle

# Each gives the rows and the columns of the entries, from the ids in order and a way to draw as many below a bound.
SHAPES = {
    "dense row": lambda ids, draw: ([ids, draw(1)], [ids, ids]),
    "dense column": lambda ids, draw: ([ids, ids], [ids, draw(1)]),
    "arrowhead": lambda ids, draw: ([ids, draw(1), ids], [ids, ids, draw(1)]),
    "hubs": lambda ids, draw: ([ids, draw(20)], [ids, draw(len(ids))]),
    "path": lambda ids, draw: ([ids[1:]], [ids[:-1]]),
    "mostly empty": lambda ids, draw: ([draw(len(ids) // 100) * 100], [draw(len(ids))]),
    "duplicates": lambda ids, draw: ([draw(30)], [draw(30)]),
}
SIZES = [40_000, pytest.param(3_000_000, marks=pytest.mark.long)]


def structure(shape, size):
    rng = np.random.default_rng(0)
    row, col = map(np.concatenate, SHAPES[shape](np.arange(size), lambda bound: rng.integers(bound, size=size)))
    return from_scipy(sp.csr_array((np.ones(len(row)), (row, col)), shape=(size, size)))


def planned(csr, reorder):
    return analyse(csr, Options(128, "float32", "auto", reorder, False, None), [DEVICE])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shape", ["dense row", "dense column", "arrowhead"])
def test_the_misses_of_one_dense_line_start_no_search_for_communities(monkeypatch, shape, size):
    monkeypatch.setattr(choice, "locality_orders", None)
    assert not planned(structure(shape, size), "auto").reordered


def test_hubs_that_share_their_columns_are_still_brought_together():
    groups = np.arange(12) % 4
    csr = from_lists([np.arange(9000) + 9000 * group for group in groups])
    assert planned(csr, "auto").reordered


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shape", SHAPES)
def test_reordering_visits_each_node_on_few_levels_and_takes_the_stated_memory(monkeypatch, shape, size):
    csr, merge, visits = structure(shape, size), communities._merge, []
    planned(structure(shape, 9000), True)  # Compiling takes memory too.
    monkeypatch.setattr(communities, "_merge", lambda graph: visits.append(len(graph.volume)) or merge(graph))
    release_idle()
    tracemalloc.start()
    try:
        planned(csr, True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(visits) <= 4 * (csr.rows + csr.cols)  # two searches, each of levels that halve
    assert peak <= 24 * csr.nnz + 128 * (csr.rows + csr.cols)


def test_communities_are_found_among_many_empty_rows():
    csr, group, _ = planted(np.random.default_rng(0), 20, 100, 100, 30, symmetric=True)
    spread = sp.csr_array((np.ones(csr.nnz), 9 * csr.indices, np.repeat(csr.indptr, 9)[8:]), shape=(9 * csr.rows,) * 2)
    order = locality_orders(from_scipy(spread)).row_order
    assert sorted(order) == list(range(9 * csr.rows))
    assert np.count_nonzero(np.diff(group[order[order % 9 == 0] // 9])) <= 25
