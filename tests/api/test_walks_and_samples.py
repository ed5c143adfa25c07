"""What walks and neighbour sampling promise on the host: views, seeds, threads, and errors that name the argument."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import tilesparse as ts

RING = ts.from_coo([0, 1, 2], [1, 2, 0])
KIND = "a", "to", "b"
WIDE = ts.from_coo([0], [2], shape=(2, 3))


@pytest.fixture(scope="module")
def view():
    pattern = ts.datasets.uniform(20_000, per_row=12)
    return ts.CsrView(pattern.indptr.astype(np.int64), pattern.indices.astype(np.int64))


def calls(view, count):
    start, weights = np.arange(count), np.linspace(1, 2, len(view.indices))
    return [
        lambda **seed: ts.random_walk(view, start, 8, **seed),
        lambda **seed: ts.random_walk(view, start, 8, q=3, weights=weights, **seed),
        lambda **seed: ts.sample_neighbors(view, start, [3, 3], **seed)[:4],
        lambda **seed: ts.sample_neighbors(view, start, [3], weights=weights, disjoint=True, induced=True, **seed)[:4],
    ]


def is_same(first, second):
    return all(map(np.array_equal, first, second))


def test_a_seed_fixes_the_draw_at_any_thread_count(view):
    before = ts.get_num_threads()
    try:
        for call in calls(view, 5000):
            ts.set_num_threads(1)
            alone = call(seed=1)
            ts.set_num_threads(3)
            assert is_same(alone, call(seed=1))
            assert not is_same(alone, call(seed=2))
    finally:
        ts.set_num_threads(before)


def test_a_weighted_walk_does_not_depend_on_how_many_follow_it(view):
    few, many = (calls(view, count)[1](seed=0).nodes for count in (10, 5000))
    assert (few == many[:10]).all()


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize("count", [1, 40, 3000])
def test_a_view_and_a_matrix_give_the_same_sample(view, count, replace, disjoint):
    start, options = np.arange(count) // 2, {"replace": replace, "disjoint": disjoint, "seed": 5}
    first, second = (
        ts.sample_neighbors(A, start, [4, 0, 2][:: 2 if count > 1 else 1], **options)
        for A in (view, ts.from_csr(*view))
    )
    assert is_same(first, second)


def test_a_small_call_allocates_nothing_of_the_size_of_the_graph(view):
    for call in calls(view, 4):
        call()
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < len(view.indptr)


def test_a_view_follows_edits_and_may_be_strided_or_read_only():
    indptr, pairs = np.array([0, 1, 2, 3], np.uint8), np.array([[1, 9], [2, 9], [0, 9]])
    indptr.flags.writeable = False
    view = ts.CsrView(indptr, pairs[:, 0])
    assert ts.random_walk(view, [0], 2).nodes.tolist() == [[0, 1, 2]]
    pairs[0, 0] = 2
    assert ts.random_walk(view, [0], 2).nodes.tolist() == [[0, 2, 0]]
    assert ts.sample_neighbors(view, [0], [1, 1]).nodes.tolist() == [0, 2]


def test_a_foreign_matrix_is_taken_even_if_it_is_a_dictionary():
    assert ts.sample_neighbors(scipy.sparse.dok_array(RING.to_dense()), [0], [1]).nodes.tolist() == [0, 1]


def test_a_node_type_may_have_no_edges():
    assert ts.sample_neighbors({}, {"a": [4]}, [1]).nodes_per_hop == {"a": [1, 0]}
    assert ts.sample_neighbors({KIND: WIDE}, {"c": [4]}, [1]).nodes_per_hop == {"a": [0, 0], "b": [0, 0], "c": [1, 0]}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"A": WIDE}, ValueError, "must be square"),
        ({"A": ts.CsrView([], [])}, ValueError, "A.indptr must have a pointer"),
        ({"A": ts.CsrView([0, 1], [0.0])}, TypeError, "A.indices must hold integers"),
        ({"start": [0, 3]}, IndexError, r"start\[1\] is 3"),
        ({"start": [[0]]}, ValueError, "start must be 1-D"),
        ({"length": -1}, ValueError, "length must be"),
        ({"length": 2**40}, MemoryError, "cannot fit"),
        ({"p": 0}, ValueError, "p must be positive"),
        ({"q": float("nan")}, ValueError, "q must be positive"),
        ({"weights": [1, 1]}, ValueError, r"weights must have shape \(3,\)"),
        ({"weights": [1j] * 3}, TypeError, "weights must hold real numbers"),
    ],
)
def test_a_walk_refuses_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        ts.random_walk(**{"A": RING, "start": [0], "length": 2} | arguments)


TIMED = {"disjoint": True, "entry_times": [1, 2, 3]}
TYPED = {"A": {KIND: WIDE}, "start": {"b": [0]}}
LOOPS = ts.CsrView(np.array([0, 3]), np.array([0, 0, 0]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"A": WIDE}, ValueError, "A must be square"),
        ({"start": [-1]}, IndexError, r"start\[0\] is -1"),
        ({"A": LOOPS, "start": np.array([1])}, IndexError, r"start\[0\] is 1"),
        ({"start": {"a": [0]}}, TypeError, "start must be no dictionary"),
        ({"fanouts": 2}, TypeError, "fanouts must be a list"),
        ({"fanouts": [-2]}, ValueError, "a fanout must be from -1"),
        ({"fanouts": [2.0]}, ValueError, "must be a share"),
        ({"fanouts": [2**60], "start": [0] * 16, "replace": True}, MemoryError, "cannot fit"),
        ({"replace": 1}, ValueError, "replace must be one of"),
        ({"strategy": "last"}, ValueError, "need node_times or entry_times"),
        ({"node_times": [1, 2, 3]}, ValueError, "need disjoint=True"),
        ({"node_times": [1, 2], "disjoint": True}, ValueError, r"node_times must have shape \(3,\)"),
        ({"batch": [0, 0], "disjoint": True}, ValueError, r"batch must have shape \(1,\)"),
        (TIMED, ValueError, "start_times must be given"),
        (TIMED | {"start_times": [1, 2]}, ValueError, r"start_times must have shape \(1,\)"),
        (TIMED | {"node_times": [1, 2, 3]}, ValueError, "not both"),
        (TIMED | {"batch": [0]}, ValueError, "batch cannot be combined"),
        (
            TIMED | {"A": LOOPS, "entry_times": [9, 1, 2], "start_times": [5], "sorted_times": True},
            ValueError,
            "sorted",
        ),
        (TYPED | {"start": [0]}, TypeError, "start must be a dictionary"),
        (TYPED | {"start": {"b": [2]}}, IndexError, r"start\['b'\]\[0\] is 2"),
        (TYPED | {"A": {"to": WIDE}}, TypeError, "the keys of A must be"),
        (TYPED | {"A": {KIND: WIDE, KIND[::-1]: WIDE}}, ValueError, "to agree with the other types"),
        (TYPED | {"weights": {KIND[::-1]: [1]}}, ValueError, "weights has the type"),
    ],
)
def test_a_sample_refuses_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        ts.sample_neighbors(**{"A": RING, "start": [0], "fanouts": [3]} | arguments)
