"""The row-wise samplers and the walks."""

import math
from collections import Counter

import pytest

torch = pytest.importorskip("torch")

from tilesparse import ops_gnn  # noqa: E402

pytestmark = pytest.mark.usefixtures("backend")
T = torch.tensor
PTR, ROW, COL = T([0, 4, 4, 6, 7]), T([0, 0, 0, 0, 2, 2, 3]), T([3, 1, 2, 0, 1, 3, 2])
DATA, ROWS = T([6, 5, 4, 3, 2, 1, 0]), T([2, 1, 0, 2])


def lists(results):
    return [None if each is None else each.tolist() for each in results]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    ("count", "replace", "sizes"),
    [(3, False, [2, 0, 3, 2]), (3, True, [3, 0, 3, 3]), (-1, True, [2, 0, 4, 2]), (0, False, [0, 0, 0, 0])],
)
def test_a_uniform_draw_gives_edges_of_the_rows_asked_for(count, replace, sizes, dtype):
    graph = [each.to(dtype) for each in (PTR, COL, ROWS)]
    row, col, ids, indptr = found = ops_gnn.csr_row_wise_sampling_uniform(*graph, count, replace, seed=1)
    assert {each.dtype for each in found} == {dtype}
    assert lists([indptr.diff(), row, row, col]) == [
        sizes,
        *lists([ROWS.repeat_interleave(T(sizes)), ROW[ids], COL[ids]]),
    ]
    assert replace or all(len(set(part.tolist())) == len(part) for part in ids.split(sizes))
    mapping = torch.full((5,), 9, dtype=dtype)
    fused = ops_gnn.csr_row_wise_sampling_uniform_fused(*graph, count, replace, DATA.to(dtype), mapping, 1)
    places = torch.repeat_interleave(T(sizes))
    assert lists(fused) == lists([indptr, places, col, DATA[ids], T([2, 1, 3, 9, 9]), ROWS])
    assert fused[4] is mapping
    assert ops_gnn.csr_row_wise_sampling_uniform_fused(*graph, count)[4:] == (None, None)


def test_weights_are_read_by_edge_id_and_must_be_positive_and_finite():
    prob = T([1, 2, math.nan, math.inf, -1, 0, 3])
    assert lists(ops_gnn.csr_row_wise_sampling(PTR, COL, T([3, 0, 2]), -1, prob)) == [[3, 0, 0], [2, 3, 1], [6, 0, 1]]
    found = ops_gnn.csr_row_wise_sampling(PTR, COL, T([3, 0, 2]), 2, prob, data=DATA)
    assert lists(found) == [[3, 0, 2], [2, 3, 3], [0, 6, 1]]
    assert lists(ops_gnn.csr_row_wise_sampling(PTR, COL, ROWS[:0], 2, prob)) == [[], [], []]


@pytest.mark.parametrize(
    ("dtype", "weights", "shares"),
    [(torch.float32, [1, 0, 3, 4], [1 / 8, 0, 3 / 8, 1 / 2]), (torch.int8, [1, 0, -3, 100], [1 / 3, 0, 1 / 3, 1 / 3])],
)
def test_draws_follow_the_weights_or_the_mask(dtype, weights, shares):
    zeros, prob = torch.zeros(4000, dtype=torch.int64), T(weights, dtype=dtype)
    ids = ops_gnn.coo_row_wise_sampling(zeros[:4], zeros[:4], zeros, 1, prob)[2]
    assert (ids.bincount() / 4000).tolist() == pytest.approx(shares, abs=0.03)


def test_a_row_beyond_an_edge_list_is_empty():
    found = ops_gnn.coo_row_wise_sampling(T([1, 0, 1]), T([7, 8, 9]), T([2**40, 1, 2]), -1, T([1.0, 1.0, 1.0]))
    assert lists(found) == [[1, 1], [7, 9], [0, 2]]


def test_pytorchs_generator_decides_without_a_seed():
    def draw(seed):
        torch.manual_seed(seed)
        return ops_gnn.csr_row_wise_sampling_uniform(PTR, COL, ROWS, 20, True)[2].tolist()

    assert draw(1) == draw(1) != draw(2)


def test_the_top_edges_come_best_first():
    weight = T([5, 2**60, 5, 2**60 + 1, -1, -2, 0])
    assert lists(ops_gnn.csr_row_wise_topk(PTR, COL, T([0, 1, 3]), 3, weight)) == [
        [0, 0, 0, 3],
        [0, 1, 3, 2],
        [3, 1, 0, 6],
    ]
    assert ops_gnn.csr_row_wise_topk(PTR, COL, T([0]), 2, weight, True, DATA)[2].tolist() == [5, 4]
    assert ops_gnn.csr_row_wise_topk(PTR, COL, T([0]), -1, weight)[2].tolist() == [0, 1, 2, 3]


def test_each_edge_type_has_its_own_count_and_weights():
    graph = T([1, 0, 1, 0, 1, 1, 0]), COL, T([1, 0]), [0, 3, 3, 6, 7]
    probs = [None, None, T([0.0, 0.0, 2.0]), None]
    found = ops_gnn.coo_row_wise_per_etype_sampling(*graph, [-1, 4, 2, 0], probs, True, DATA)
    assert lists(found) == [[1, 1, 0, 1, 1], [3, 2, 1, 3, 3], [6, 4, 5, 1, 1]]
    row, col, ids = ops_gnn.csr_row_wise_per_etype_sampling_uniform(*graph, 1, seed=3)
    assert lists([row, row, col]) == [[1, 0, 1, 0, 0], *lists([graph[0][ids], COL[ids]])]
    assert torch.bucketize(ids, T([3, 6]), right=True).tolist() == [0, 0, 1, 1, 2]


def test_edge_types_draw_independently_from_one_seed():
    zeros = torch.zeros(400, dtype=torch.int64)
    ids = ops_gnn.csr_row_wise_per_etype_sampling_uniform(zeros[:4], zeros[:4], zeros, [0, 2, 4], 1, seed=0)[2]
    pairs = Counter(zip(*ids.view(2, -1).tolist(), strict=True))
    assert [pairs[first, second] for first in (0, 1) for second in (2, 3)] == pytest.approx([100] * 4, abs=35)


def test_a_walk_ends_at_a_dead_end():
    graph = T([0, 1, 1, 2]), T([1, 0]), T([2, 1])
    expected = [[2, 0, 1, -1, -1], [1, -1, -1, -1, -1]]
    assert ops_gnn.torch_sparse_random_walk(*graph, 4).tolist() == expected
    assert ops_gnn.torch_sparse_random_walk_with_rand(*graph, 4, torch.rand(2, 4)).tolist() == expected
    assert ops_gnn.torch_sparse_random_walk(*graph, 0).tolist() == [[2], [1]]
    assert ops_gnn.torch_sparse_random_walk_with_rand(*graph, 0, torch.rand(2, 0)).tolist() == [[2], [1]]


def test_given_numbers_choose_each_step():
    rand = T([[0.0, 0.5, 0.5, 0.4], [1 - 2**-24, 0.5, 0.99, 0.0]])
    assert ops_gnn.torch_sparse_random_walk_with_rand(PTR, COL, T([0, 0]), 4, rand).tolist() == [
        [0, 3, 2, 3, 2],
        [0, 0, 2, 3, 2],
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops_gnn.csr_row_wise_sampling_uniform(PTR, COL, T([4]), 1), "rows must be at least 0 and below 4"),
        (lambda: ops_gnn.csr_row_wise_sampling_uniform(T([0, 8]), COL, T([0]), 1), "a pointer"),
        (lambda: ops_gnn.csr_row_wise_sampling_uniform(PTR, COL, ROWS, -2), "num_samples must be at least -1"),
        (lambda: ops_gnn.csr_row_wise_sampling_uniform(PTR, COL, ROWS, 1, data=PTR), "data must have a row"),
        (lambda: ops_gnn.csr_row_wise_sampling_uniform_fused(PTR, COL, ROWS, 1, seed_mapping=T([0])), "must cover"),
        (lambda: ops_gnn.csr_row_wise_sampling(PTR, COL, ROWS, 1, torch.ones(6)), "prob must have a number"),
        (lambda: ops_gnn.csr_row_wise_topk(PTR, COL, ROWS, 1, COL, data=DATA + 1), "data, as an index of weight"),
        (lambda: ops_gnn.coo_row_wise_sampling(ROW, COL, T([-1]), 1, COL), "rows must be at least 0"),
        (lambda: ops_gnn.coo_row_wise_per_etype_sampling(ROW, COL, ROWS, [0, 6], 1), "eid2etype_offset must rise"),
        (lambda: ops_gnn.coo_row_wise_per_etype_sampling(ROW, COL, ROWS, [0, 7], [1, 1]), "num_samples must have"),
        (lambda: ops_gnn.coo_row_wise_per_etype_sampling(ROW, COL, ROWS, [0, 3, 7], 1, [COL, None]), "prob_or_mask"),
        (lambda: ops_gnn.torch_sparse_random_walk(PTR, COL + 4, ROWS, 2), "out of range"),
        (lambda: ops_gnn.torch_sparse_random_walk_with_rand(PTR, COL, T([-1]), 1, T([[0.0]])), "start must be"),
        (lambda: ops_gnn.torch_sparse_random_walk_with_rand(PTR, COL + 1, T([0]), 1, T([[0.0]])), "col must be"),
        (lambda: ops_gnn.torch_sparse_random_walk_with_rand(PTR, COL, T([0]), 1, T([[1.0]])), "below 1, got 1.0"),
        (lambda: ops_gnn.torch_sparse_random_walk_with_rand(PTR, COL, T([0]), 2, T([[0.0]])), "rand must have shape"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, IndexError), match=message):
        call()
