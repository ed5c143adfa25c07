"""Multi-hop neighbour sampling against a plain reference, its distributions, and faults in views."""

import itertools
from collections import Counter

import numpy as np
import pytest
from reference import as_numbers
from scipy.stats import chisquare

import tilesparse as ts

pytestmark = pytest.mark.rigs(where=lambda rig: rig.backend != "triton")

CITES, WROTE, BY = ("paper", "cites", "paper"), ("author", "wrote", "paper"), ("paper", "by", "author")
SIZES = {"paper": 30, "author": 12}


def listed(field):
    if isinstance(field, dict):
        return {kind: listed(each) for kind, each in field.items()}
    return field if field is None or isinstance(field, list) else as_numbers(field).astype(int).tolist()


def reference(graphs, start, hops, choose, *, disjoint=False, induced=False):
    """For `graphs` of (row, col) by edge type. `choose(kind, subgraph, entries)` gives those to take from a row."""
    numbers, types = itertools.count(), {*start, *(end for kind in graphs for end in kind[::2])}
    nodes = {kind: [] for kind in types} | {
        kind: [(next(numbers) if disjoint else 0, node) for node in ids] for kind, ids in start.items()
    }
    ends, edges = {kind: [0, len(nodes[kind])] for kind in types}, {kind: [] for kind in graphs}
    edge_ends = {kind: [0] for kind in graphs}

    def neighbours(kind, place):
        (row, col), (subgraph, node) = graphs[kind], nodes[kind[2]][place]
        return [(k, (subgraph, col[k])) for k in choose(kind, subgraph, np.flatnonzero(np.equal(row, node)))]

    for _ in range(hops):
        for kind in graphs:
            for place in range(*ends[kind[2]][-2:]):
                for entry, key in neighbours(kind, place):
                    nodes[kind[0]] += [key] * (key not in nodes[kind[0]])
                    edges[kind].append((place, nodes[kind[0]].index(key), entry))
            edge_ends[kind].append(len(edges[kind]))
        ends = {kind: [*ends[kind], len(nodes[kind])] for kind in types}
    for kind in graphs if induced else ():
        near = [(place, *each) for place in range(len(nodes[kind[2]])) for each in neighbours(kind, place)]
        edges[kind] = [(place, nodes[kind[0]].index(key), k) for place, k, key in near if key in nodes[kind[0]]]
    return [
        {kind: [node for _, node in keys] for kind, keys in nodes.items()},
        *({kind: [edge[field] for edge in each] for kind, each in edges.items()} for field in range(3)),
        {kind: [subgraph for subgraph, _ in keys] for kind, keys in nodes.items()} if disjoint else None,
        {kind: np.diff(each).tolist() for kind, each in ends.items()},
        None if induced else {kind: np.diff(each).tolist() for kind, each in edge_ends.items()},
    ]


def test_the_reference_and_every_back_end_give_a_sample_worked_by_hand(rig):
    row, col = [3, 0, 1, 3, 1, 2], [1, 2, 3, 0, 4, 4]
    expected = [[3, 3, 1, 0, 4, 2], [0, 0, 1, 1, 2, 2, 3], [2, 3, 2, 3, 0, 4, 5], [0, 3, 0, 3, 2, 4, 1], None]
    expected += [[2, 2, 2], [4, 3]]
    plain = reference({CITES: (row, col)}, {"paper": [3, 3]}, 2, lambda kind, subgraph, entries: entries)
    assert [field and next(iter(field.values())) for field in plain] == expected
    A = ts.from_coo(rig.integers(row, "int32"), rig.integers(col, "int32"), shape=(5, 5))
    found = ts.sample_neighbors(A, rig.integers([3, 3]), [-1, 2])
    assert list(map(listed, found)) == expected
    assert {(type(each), each.dtype) for each in found[:4]} == {(type(like := rig.integers([0], "int32")), like.dtype)}


@pytest.fixture(params=["matrix", "view"])
def library(request, rig, rng):
    """Random entries by edge type, and the same as `sample_neighbors` takes them."""
    graphs, given = {}, {}
    for kind in CITES, WROTE, BY:
        shape = SIZES[kind[2]], SIZES[kind[0]]
        row, col = rng.integers(0, shape[0], 70), rng.integers(0, shape[1], 70)
        if request.param == "view":
            row.sort()
            given[kind] = ts.CsrView(rig.integers(np.searchsorted(row, range(shape[0] + 1))), rig.integers(col))
        else:
            given[kind] = ts.from_coo(rig.integers(row), rig.integers(col), shape=shape)
        graphs[kind] = row, col
    return graphs, given


START = {"author": [3, 5, 3], "paper": [7, 0]}


@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize("induced", [False, True])
def test_whole_neighbourhoods_leave_out_only_the_entries_of_weight_zero(rig, rng, library, disjoint, induced):
    (graphs, given), weights = library, rng.integers(0, 3, 70)
    options = {"disjoint": disjoint, "induced": induced}
    found = ts.sample_neighbors(given, START, [-1, -1], weights={WROTE: rig.array(weights)}, **options)

    def choose(kind, subgraph, entries):
        return [k for k in entries if kind != WROTE or weights[k]]

    assert list(map(listed, found)) == reference(graphs, START, 2, choose, **options)


@pytest.mark.parametrize("of_nodes", [False, True])
@pytest.mark.parametrize("induced", [False, True])
def test_nothing_later_than_its_start_is_in_a_subgraph(rig, rng, library, of_nodes, induced):
    (graphs, given), times, limits = library, rng.integers(0, 9, 30 if of_nodes else 70), [4, 8, 6, 2, -1]
    options = {"node_times": {"paper": rig.integers(times)}} if of_nodes else {"entry_times": {BY: rig.array(times)}}
    start_times = {"author": limits[:3], "paper": rig.integers(limits[3:])}
    found = ts.sample_neighbors(
        given, START, [-1, -1], disjoint=True, induced=induced, start_times=start_times, **options
    )

    def choose(kind, subgraph, entries):
        if kind == WROTE or (kind == CITES and not of_nodes):
            return entries
        return [k for k in entries if times[graphs[kind][1][k] if of_nodes else k] <= limits[subgraph]]

    assert list(map(listed, found)) == reference(graphs, START, 2, choose, disjoint=True, induced=induced)


@pytest.mark.parametrize("replace", [False, True])
def test_a_random_sample_has_true_entries_and_the_fanouts_of_each_hop_and_type(rig, library, replace):
    (graphs, given), fanouts = library, {CITES: [2, 2, 1], BY: [3, 0, 0.5]}
    found = ts.sample_neighbors(given, {"author": [3, 5]}, fanouts, replace=replace, seed=3)
    nodes, rows, cols, entry_ids = map(listed, found[:4])
    assert (nodes["author"], entry_ids[WROTE], found.entries_per_hop[WROTE]) == ([3, 5], [], [0, 0, 0])
    assert len(set(nodes["paper"])) == len(nodes["paper"]) == sum(found.nodes_per_hop["paper"]) > 5
    for kind in CITES, BY:
        (row, col), ids = graphs[kind], entry_ids[kind]
        assert (np.take(nodes[kind[2]], rows[kind]) == row[ids]).all()
        assert (np.take(nodes[kind[0]], cols[kind]) == col[ids]).all()
        asked = np.repeat([*fanouts[kind], 0], found.nodes_per_hop[kind[2]])
        lengths = np.bincount(row, minlength=30)[nodes[kind[2]]]
        expected = asked * (lengths > 0) if replace else np.minimum(asked, lengths)
        assert (np.bincount(rows[kind], minlength=len(asked)) == expected).all()
        assert replace or len(set(ids)) == len(ids)


def one_row(rig, length, fanout, count=8000, **options):
    """The sorted draws from many copies of a row."""
    view = ts.CsrView(rig.integers([0, length]), rig.integers([0] * length))
    if "entry_times" in options:
        options |= {"disjoint": True, "start_times": [5] * count}
    found = ts.sample_neighbors(view, [0] * count, [fanout], seed=0, **options)
    return Counter(map(tuple, np.sort(np.reshape(listed(found.entry_ids), (count, -1))).tolist()))


def evenly(candidates, count):
    return dict.fromkeys(itertools.combinations(candidates, count), 1)


@pytest.mark.parametrize(
    ("length", "fanout", "options", "shares"),
    [
        (3, 2, {}, evenly(range(3), 2)),
        (8, 7, {}, evenly(range(8), 7)),
        (7, 0.3, {}, evenly(range(7), 3)),
        (2, 2, {"replace": True}, {(0, 0): 1, (0, 1): 2, (1, 1): 1}),
        (3, 2, {"weights": [1, 0, 3], "replace": True}, {(0, 0): 1, (0, 2): 6, (2, 2): 9}),
        (4, 2, {"weights": [1, 0, 1, 2]}, {(0, 2): 2, (0, 3): 5, (2, 3): 5}),
        (5, 2, {"entry_times": [9, 5, 1, 6, 2]}, evenly([1, 2, 4], 2)),
        (5, 2, {"entry_times": [1, 2, 5, 6, 9], "sorted_times": True}, evenly([0, 1, 2], 2)),
        (3, 1, {"entry_times": [1, 9, 2], "weights": [1, 5, 3]}, {(0,): 1, (2,): 3}),
        (4, 2, {"entry_times": [3, 1, 9, 2], "strategy": "last", "replace": True}, {(0, 0): 1, (0, 3): 2, (3, 3): 1}),
    ],
)
def test_draws_have_the_right_distribution(rig, length, fanout, options, shares):
    counts = one_row(rig, length, fanout, **options)
    assert set(counts) <= set(shares)
    expected = [counts.total() * share / sum(shares.values()) for share in shares.values()]
    assert chisquare([counts[key] for key in shares], expected).pvalue > 1e-4


def test_a_long_row_gives_distinct_entries_and_each_as_often(rig):
    counts = one_row(rig, 150, 12, 1500)
    assert all(len(set(draw)) == 12 for draw in counts)
    assert chisquare(np.bincount(np.ravel(list(counts.elements())), minlength=150)).pvalue > 1e-4


def test_hops_and_edge_types_draw_independently(rig):
    count = 2000  # Node k has three entries to node k + count.
    view = ts.CsrView(
        rig.integers(np.arange(3 * count + 1).clip(0, 2 * count) * 3),
        rig.integers(np.arange(count, 3 * count).repeat(3)),
    )
    other = "paper", "quotes", "paper"
    found = ts.sample_neighbors({CITES: view, other: view}, {"paper": range(count)}, [1, 1], seed=0)
    draws = np.reshape([listed(found.entry_ids[kind]) for kind in (CITES, other)], (4, count)) % 3
    assert chisquare(np.bincount(3 ** np.arange(4) @ draws, minlength=81)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("times", "is_sorted", "expected"), [([1, 4, 4, 4, 6], True, (2, 3)), ([4, 5, 7, 4, 1], False, (1, 3))]
)
def test_last_takes_the_latest_and_the_higher_id_wins_a_tie(rig, times, is_sorted, expected):
    assert one_row(rig, 5, 2, 3, entry_times=times, strategy="last", sorted_times=is_sorted) == {expected: 3}


def test_start_times_default_to_the_nodes_own(rig):
    A = ts.from_coo(rig.integers([1, 1, 2, 2]), rig.integers([0, 2, 0, 1]))
    found = ts.sample_neighbors(A, [1, 2], [-1], disjoint=True, node_times=rig.integers([2**60, 2**60, 2**60 + 1]))
    assert (listed(found.nodes), listed(found.batch)) == ([1, 2, 0, 0, 1], [0, 1, 0, 1, 1])


@pytest.mark.rigs(where=lambda rig: rig.backend != "triton" and "float64" in rig.types)
def test_an_integer_start_time_is_not_rounded_to_the_type_of_the_times(rig):
    A, times = ts.from_coo(rig.integers([0]), rig.integers([0])), rig.array([2**30])
    found = ts.sample_neighbors(A, [0, 0], [1], disjoint=True, entry_times=times, start_times=[2**30 - 1, 2**30])
    assert listed(found.row) == [1]


def test_start_nodes_may_share_a_subgraph(rig):
    A = ts.from_coo(rig.integers([0, 1, 2]), rig.integers([2, 2, 0]))
    found = ts.sample_neighbors(A, [0, 1, 0], [1], disjoint=True, batch=[7, 7, 4])
    assert list(map(listed, found[:5])) == [[0, 1, 0, 2, 2], [0, 1, 2], [3, 3, 4], [0, 1, 0], [7, 7, 4, 7, 4]]


@pytest.mark.parametrize("disjoint", [False, True])
def test_there_may_be_no_start_nodes(rig, disjoint):
    found = ts.sample_neighbors(ts.from_coo(rig.integers([0]), rig.integers([0])), [], [2], disjoint=disjoint)
    assert list(map(listed, found)) == [[], [], [], [], [] if disjoint else None, [0, 0], [0]]


@pytest.mark.parametrize(
    "options",
    [
        {"fanouts": [1, 1]},
        {"fanouts": [1], "induced": True},
        {"fanouts": [1, 1], "weights": [1, 1]},
        {"fanouts": [1, 1], "node_times": [0, 0], "disjoint": True},
        {"fanouts": [1, 1], "node_times": [0, 0], "disjoint": True, "sorted_times": True},
    ],
)
@pytest.mark.parametrize(
    ("indptr", "indices", "error", "message"),
    [
        ([0, 1, 2], [1, 2**40], IndexError, r"A.indices\[1\] is 1099511627776"),
        ([0, 1, 2], [1, -1], IndexError, r"A.indices\[1\] is -1"),
        ([0, 1, 3], [1, 0], ValueError, "row 1 runs from 1 to 3"),
        ([0, 1, 0], [1, 0], ValueError, "row 1 runs from 1 to 0"),
    ],
)
def test_a_fault_in_a_view_is_an_error_when_it_is_met(rig, indptr, indices, error, message, options):
    view = ts.CsrView(rig.integers(indptr), rig.integers(indices))
    assert listed(ts.sample_neighbors(view, [0], [1]).nodes) == [0, 1]
    with pytest.raises(error, match=message):
        ts.sample_neighbors(view, rig.integers([0]), **options)


def test_an_error_names_the_edge_type(rig, library):
    weights = {BY: rig.array(np.full(70, -1))}
    with pytest.raises(ValueError, match=r"weights\[\('paper', 'by', 'author'\)\]\[\d+\] is -1"):
        ts.sample_neighbors(library[1], {"author": range(12)}, [1], weights=weights)
