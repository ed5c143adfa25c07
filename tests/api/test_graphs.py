import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts


def test_self_loops_come_last_even_where_there_was_one():
    A = ts.add_self_loops(ts.from_coo([1, 0], [1, 1], np.array([5, 7], np.int8)))
    assert [part.tolist() for part in (*A.coo(), A.values)] == [[1, 0, 0, 1], [1, 1, 0, 1], [5, 7, 1, 1]]
    assert A.dtype == np.int8


def test_a_pattern_with_self_loops_is_a_pattern():
    A = ts.add_self_loops(ts.from_coo([0], [1], shape=(2, 2)).with_labels(["a", "b"]).T)
    assert (A.is_pattern, A.to_dense().tolist(), A.labels.tolist()) == (True, [[1, 0], [1, 1]], ["a", "b"])


@pytest.mark.parametrize(("kind", "by_row", "by_col"), [("sym", 0.5, 0.5), ("row", 1, 0), ("col", 0, 1)])
def test_normalizing_divides_each_entry_by_its_sums(entries, kind, by_row, by_col):
    dense, A = entries.dense(), ts.normalize(entries.matrix(), kind)
    assert_array_equal(A.coo(), [entries.row, entries.col])
    assert_allclose(
        A.values, entries.values / dense.sum(1)[entries.row] ** by_row / dense.sum(0)[entries.col] ** by_col
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["sym", "row"])
def test_a_row_that_sums_to_zero_becomes_zeros(kind):
    A = ts.from_coo([0, 0, 1], [0, 0, 0], [1.0, -1, 4], shape=(3, 1))
    assert ts.normalize(A, kind).values.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("given", "result"),
    [(None, "float32"), ("bool", "float64"), ("int8", "float64"), ("float16", "float16"), ("complex64", "complex64")],
)
def test_normalizing_gives_floating_point_values(given, result):
    A = ts.normalize(ts.from_coo([0] * 4096, [0] * 4096, given and np.ones(4096, given)))
    assert (A.dtype.name, set(A.values.tolist())) == (result, {2**-12})


def test_bad_input_is_refused_by_name(entries):
    with pytest.raises(ValueError, match=r"A must be square.*\(13, 9\)"):
        ts.add_self_loops(entries.matrix())
    with pytest.raises(ValueError, match=r"kind must be one of 'sym', 'row', 'col', got 'both'"):
        ts.normalize(entries.matrix(), "both")
    with pytest.raises(ValueError, match="row 1 sums to -2"):
        ts.normalize(ts.from_coo([0, 1], [0, 1], [1.0, -2]))


def test_reordering_gives_two_permutations(entries):
    row_order, col_order = ts.reorder(entries.matrix())
    assert (sorted(row_order), sorted(col_order)) == (list(range(13)), list(range(9)))


@pytest.mark.parametrize("kind", ["row", "col", "sym"])
@pytest.mark.parametrize("value", [np.float32(2**-140), np.float64(49)])
def test_a_lone_entry_normalises_to_one(kind, value):
    assert ts.normalize(ts.from_coo([0], [0], np.array([value])), kind).values.tolist() == [1]


def test_gcn_norm_by_hand():
    # 0 -> 1, 2 -> 1 and a loop of weight 4 on 2. With new loops on 0 and 1, the rows sum to 1, 9 and 4.
    A = ts.from_edge_index([[0, 2, 2], [1, 2, 1]], [3.0, 4.0, 5.0])
    B = ts.gcn_norm(A)
    assert [ids.tolist() for ids in B.coo()] == [[1, 1, 0, 1, 2], [0, 2, 0, 1, 2]]
    np.testing.assert_allclose(B.values, [3 / 3, 5 / 6, 1, 1 / 9, 1])
    np.testing.assert_allclose(ts.gcn_norm(A, improved=True).values, [3 / 20**0.5, 5 / 40**0.5, 1, 2 / 10, 1])
    np.testing.assert_allclose(ts.gcn_norm(A, add_self_loops=False).values, [0, 1, 5 / 32**0.5])


@pytest.mark.parametrize(
    ("given", "result"), [(None, "float32"), ("bool", "float64"), ("uint8", "float64"), ("float16", "float16")]
)
def test_gcn_norm_holds_no_degree_in_a_narrow_type(given, result):
    count = 69_998
    star = ts.from_edge_index([np.arange(1, count + 1), np.zeros(count, int)], given and np.ones(count, given))
    values = ts.gcn_norm(star, improved=True).values
    assert values.dtype == result
    np.testing.assert_allclose(values[0], (2 * 70_000) ** -0.5, 1e-3)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    ("is_weighted", "options"), [(False, {}), (True, {}), (True, {"improved": True}), (True, {"add_self_loops": False})]
)
def test_gcn_norm_gives_pygs_entries_and_gradients(is_weighted, options):
    torch, theirs = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn.conv.gcn_conv").gcn_norm
    torch.manual_seed(0)
    edges = torch.cat([torch.randint(8, (2, 40)), torch.tensor([[3, 3], [3, 3]])], 1)  # Node 8 has no edge.
    weights = torch.rand(42, requires_grad=True) if is_weighted else None
    B = ts.gcn_norm(ts.from_edge_index(edges, weights, num_nodes=9), **options)
    expected_edges, expected = theirs(edges, weights, 9, **options)
    torch.testing.assert_close((torch.stack(B.coo()).flip(0), B.values), (expected_edges, expected))
    if is_weighted:  # PyG also gives a gradient to the loops that it has dropped.
        is_edge = edges[0] != edges[1]
        gradients = [torch.autograd.grad(each.square().sum(), weights)[0][is_edge] for each in (B.values, expected)]
        torch.testing.assert_close(*gradients)


def test_gcn_norm_takes_empty_graphs_and_refuses_what_is_no_adjacency():
    assert [ts.gcn_norm(ts.from_coo([], [], shape=(n, n))).values.tolist() for n in (0, 2)] == [[], [1, 1]]
    with pytest.raises(ValueError, match="A must be square"):
        ts.gcn_norm(ts.from_coo([0], [1]), add_self_loops=False)
    with pytest.raises(ValueError, match="gcn_norm needs sums that are not negative, but row 0 sums to -2"):
        ts.gcn_norm(ts.from_coo([0], [0], [-2.0]))
