"""Operators on indices, against Python's own sorting and cases worked by hand."""

import statistics

import pytest

torch = pytest.importorskip("torch")

from tilesparse import ops_gnn  # noqa: E402

pytestmark = pytest.mark.usefixtures("backend")
T = torch.tensor


def lists(results):
    return [each.tolist() if isinstance(each, torch.Tensor) else each for each in results]


def test_rows_and_pointers_convert_both_ways():
    assert ops_gnn.ind2ptr(T([1, 1, 3]), num_rows=5).tolist() == [0, 0, 2, 2, 3, 3]
    assert ops_gnn.ptr2ind(T([0, 0, 2, 2, 3, 3]), num_edges=3).tolist() == [1, 1, 3]


def test_sorting_ids_is_stable():
    assert lists(ops_gnn.index_sort(T([4, 1, 4, 0, 1]), 4)) == [[0, 1, 1, 4, 4], [3, 1, 4, 0, 2]]


@pytest.mark.parametrize("by_row", [True, False])
@pytest.mark.parametrize("edges", [0, 1, 60, 1500])
def test_edges_are_sorted_and_merged(edges, by_row):
    edge_index, attr = torch.randint(7, (2, edges)), torch.randn(edges, dtype=torch.float64)
    cells, step = list(map(tuple, edge_index.T.tolist())), 1 if by_row else -1
    order = sorted(range(edges), key=lambda edge: cells[edge][::step])
    found, [moved] = ops_gnn.sort_edge_index(edge_index, (attr,), sort_by_row=by_row)
    assert lists([found, moved]) == lists([edge_index[:, order], attr[order]])
    merged = {}
    for edge in order:
        merged.setdefault(cells[edge], []).append(attr[edge].item())
    for name, reduce in {"add": sum, "mean": statistics.mean, "min": min, "max": max}.items():
        for given in ((edge_index, attr, 9, name, False), (found, moved, None, name, True)):
            distinct, reduced = ops_gnn.coalesce(*given, sort_by_row=by_row)
            assert list(map(tuple, distinct.T.tolist())) == list(merged)
            assert reduced.tolist() == pytest.approx(list(map(reduce, merged.values())))


def test_the_form_of_the_result_follows_that_of_the_attributes():
    edge_index, attr = T([[2**40, 0, 2**40], [1, 2**41, 1]]), T([1.0, 2.0, 3.0], requires_grad=True)
    assert ops_gnn.sort_edge_index(edge_index).tolist() == [[0, 2**40, 2**40], [2**41, 1, 1]]
    assert ops_gnn.sort_edge_index(edge_index, None)[1] is ops_gnn.coalesce(edge_index)[1] is None
    assert torch.autograd.grad(ops_gnn.sort_edge_index(edge_index, attr)[1][0], attr)[0].tolist() == [0, 1, 0]
    mean = ops_gnn.coalesce(edge_index, attr, reduce="mean")[1][1]
    assert torch.autograd.grad(mean, attr)[0].tolist() == [0.5, 0, 0.5]


def test_a_transpose_has_sorted_rows_and_keeps_duplicates():
    indptr, indices = T([0, 3, 3, 5]), T([2, 0, 2, 2, 0])
    assert lists(ops_gnn.csr_transpose(indptr, indices)) == [[0, 2, 2, 5], [0, 2, 0, 0, 2]]
    assert ops_gnn.csr_transpose(indptr, indices, 4)[0].tolist() == [0, 2, 2, 5, 5]
    assert lists(ops_gnn.csr_transpose(T([0, 0]), indices[:0])) == [[0], []]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_union_shifts_nodes_and_edge_ids(dtype):
    sources, dests = ([T(ids, dtype=dtype) for ids in side] for side in ([[1], [], [0, 2]], [[3], [], [1, 0]]))
    graphs = sources, dests, [2, 1, 3], [4, 0, 2]
    assert lists(ops_gnn.disjoint_union_coo(*graphs)) == [[1, 3, 5], [3, 5, 4], None, 6, 6]
    found = ops_gnn.disjoint_union_coo(*graphs, [None, None, T([1, 0], dtype=dtype)])
    assert (found[2].tolist(), {each.dtype for each in found[:3]}) == ([0, 2, 1], {dtype})


@pytest.mark.parametrize(
    ("k", "mask"), [(0, [1, 0, 1, 0, 0]), (2, [1, 1, 0, 0]), (-1, [0, 1, 1, 0]), (-(2**63), [1, 1, 1])]
)
def test_the_mask_of_a_diagonal_ends_with_its_cells(k, mask):
    assert ops_gnn.non_diag_mask(T([1, 1, 0]), T([0, 1, 2]), 2, 3, k).tolist() == mask


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops_gnn.ind2ptr(T([0, 2]), 2), IndexError, "below 2"),
        (lambda: ops_gnn.ind2ptr(T([0.0]), 2), TypeError, "ind must be int32 or int64"),
        (lambda: ops_gnn.ptr2ind(T([0, 3]), 2), ValueError, "pointers must run from 0"),
        (lambda: ops_gnn.index_sort(T([3]), 2), IndexError, "got 3"),
        (lambda: ops_gnn.index_sort(T([[3]])), ValueError, "inputs must be 1-D"),
        (lambda: ops_gnn.sort_edge_index(T([[0], [2]]), num_nodes=2), IndexError, "below 2"),
        (lambda: ops_gnn.sort_edge_index(T([[0], [1]]), T([1, 2])), ValueError, "a row for each of the 1 edges"),
        (lambda: ops_gnn.coalesce(T([[0], [-1]])), IndexError, "got -1"),
        (lambda: ops_gnn.coalesce(T([0, 1])), ValueError, r"shape \(2, edges\)"),
        (lambda: ops_gnn.csr_transpose(T([0, 1]), T([2]), 2), ValueError, "is 2"),
        (lambda: ops_gnn.disjoint_union_coo([T([1])], [T([0])], [1], [1]), ValueError, "is 1"),
        (lambda: ops_gnn.disjoint_union_coo([T([0])], [], [1], [1]), ValueError, "an item for every graph"),
        (lambda: ops_gnn.non_diag_mask(T([0]), T([3]), 2, 3, 0), IndexError, "col must be"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
