"""The stand-in for torch_sparse, against dense tensors and cases worked by hand."""

import copy
import importlib
import io
import pickle
import sys
from collections import Counter

import pytest

torch = pytest.importorskip("torch")

import tilesparse as ts  # noqa: E402
from tilesparse.pyg import torch_sparse as sparse  # noqa: E402
from tilesparse.pyg.torch_sparse import SparseTensor, diag, indices, products, subgraphs  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*(torch.jit|Sparse.*(beta|invariant))")
T = torch.tensor
REDUCTIONS = ["sum", "mean", "min", "max"]


def random_dense(*shape, dtype=torch.float64, seed=0):
    """Whole numbers, so that sums are exact. About half of the cells are empty, and all of row 1 and column 2."""
    generator = torch.Generator().manual_seed(seed)
    signs = torch.randint(2, shape, generator=generator) * 2 - 1
    dense = signs * torch.randint(1, 6, shape, generator=generator)
    dense[torch.rand(shape[:2], generator=generator) < 0.5] = 0
    dense[1:2], dense[:, 2:3] = 0, 0
    return dense.to(dtype)


def assert_is(matrix, dense):
    """The matrix has these cells, in order, and whatever it has cached agrees with them."""
    expected = SparseTensor.from_dense(dense).fill_cache_()
    torch.testing.assert_close(matrix.to_dense(), dense)
    torch.testing.assert_close(matrix.copy().fill_cache_().storage.parts(), expected.storage.parts())


def reduced(items, reduce):
    """A reduction of the first axis, with zeros for no items, and integer means rounded towards zero."""
    if not len(items):
        return items.new_zeros(items.shape[1:])
    return getattr(items.double(), {"min": "amin", "max": "amax"}.get(reduce, reduce))(0).to(items.dtype)


@pytest.fixture
def small():
    """[[0, 1, 2], [0, 0, 0], [3, 0, 4]]"""
    return SparseTensor(row=T([2, 0, 2, 0]), col=T([2, 2, 0, 1]), value=T([4.0, 2.0, 3.0, 1.0]))


def test_every_layout_of_a_small_matrix(small):
    assert {name: part.tolist() for name, part in small.fill_cache_().storage.parts().items()} == {
        "row": [0, 0, 2, 2],
        "col": [1, 2, 0, 2],
        "value": [1, 2, 3, 4],
        "rowptr": [0, 2, 2, 4],
        "rowcount": [2, 0, 2],
        "colptr": [0, 1, 2, 4],
        "colcount": [1, 1, 2],
        "csr2csc": [2, 0, 1, 3],
        "csc2csr": [1, 2, 0, 3],
    }
    assert small.storage.num_cached_keys() == 5
    assert small.clear_cache_().storage.cached_keys() == []
    assert (small.sizes(), small.nnz(), small.bandwidth(), small.bandwidth_proportion(1)) == ([3, 3], 4, 2, 0.5)
    assert repr(small).endswith("val=tensor([1., 2., 3., 4.]),\n             size=(3, 3), nnz=4, density=44.44%)")


@pytest.mark.parametrize(("side", "nnz"), [(5, 40), (30, 3000), (2**40, 3000)])
def test_entries_are_sorted_and_duplicates_keep_their_order(side, nnz):
    row, col = torch.randint(side, (2, nnz), generator=torch.Generator().manual_seed(0))
    matrix = SparseTensor(row=row, col=col, value=torch.arange(nnz), sparse_sizes=(side, side))
    entries = sorted(zip(row.tolist(), col.tolist(), range(nnz), strict=True))
    assert list(zip(*(part.tolist() for part in matrix.coo()), strict=True)) == entries
    assert matrix.storage.csr2csc().tolist() == sorted(range(nnz), key=lambda at: entries[at][1])


@pytest.mark.parametrize(("op", "merged"), [("add", -7), ("mean", -3), ("min", -5), ("max", -2)])
def test_coalescing_reduces_each_cell_in_the_type_of_the_values(op, merged):
    index, value = sparse.coalesce(T([[1, 0, 1], [0, 1, 0]]), T([-5, 9, -2], dtype=torch.int8), 2, 2, op)
    assert (index.tolist(), value.tolist(), value.dtype) == ([[0, 1], [1, 0]], [9, merged], torch.int8)


def test_columns_that_were_wrongly_called_sorted_are_not_merged_or_lost():
    matrix = SparseTensor(rowptr=T([0, 0, 3, 3]), col=T([2, 0, 2]), value=T([1.0, 2.0, 4.0]), is_sorted=True)
    assert matrix.coalesce().to_dense()[1].tolist() == [2, 0, 5]
    assert (matrix.fill_diag(7.0) @ torch.eye(3)).tolist() == [[7, 0, 0], [2, 7, 5], [0, 0, 7]]


IDS, MASK = T([3, 0, 3, -1, 1]), T([True, False, True, True, False, True])
AGAINST_DENSE = {
    "transpose": (lambda A: A.t(), lambda D: D.transpose(0, 1)),
    "rows": (lambda A: A[IDS], lambda D: D[IDS]),
    "columns": (lambda A: A[:, IDS.tolist()], lambda D: D[:, IDS]),
    "no rows": (lambda A: A[[]], lambda D: D[:0]),
    "masks": (lambda A: A[MASK.numpy(), MASK], lambda D: D[MASK][:, MASK]),
    "slices": (lambda A: A[2:99, 1:-1], lambda D: D[2:, 1:-1]),
    "steps": (lambda A: A[::2], lambda D: D[::2]),
    "one cell": (lambda A: A[-1, 0], lambda D: D[-1:, :1]),
    "permutation": (lambda A: A.permute(IDS), lambda D: D[IDS][:, IDS]),
    "reshape": (lambda A: A.sparse_reshape(-1, 9), lambda D: D.reshape(4, 9, *D.shape[2:])),
    "resize": (lambda A: A.sparse_resize((8, 6)), lambda D: torch.cat([D, 0 * D[:2]])),
    "below": (lambda A: sparse.cat([A, A[1:4]], 0), lambda D: torch.cat([D, D[1:4]])),
    "beside": (lambda A: sparse.cat([A, A.t()], 1), lambda D: torch.cat([D, D.transpose(0, 1)], 1)),
    "block": (lambda A: sparse.cat([A.t(), A, A], (0, 1)).__narrow_diag__((6, 6), (6, 6)), lambda D: D),
    "sum": (lambda A: A + A, lambda D: 2 * D),
    "common cells": (lambda A: A * A.t(), lambda D: D * D.transpose(0, 1)),
    "symmetric": (lambda A: (A * A).to_symmetric(), lambda D: D**2 + D.transpose(0, 1) ** 2),
    "clone": (lambda A: A.clone().to("cpu", torch.float32), lambda D: D.float()),
}


@pytest.mark.parametrize("trailing", [(), (2,)])
@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("case", AGAINST_DENSE)
def test_operators_agree_with_those_of_dense_tensors(case, is_cached, trailing):
    dense, (on_sparse, on_dense) = random_dense(6, 6, *trailing), AGAINST_DENSE[case]
    matrix = SparseTensor.from_dense(dense)
    assert_is(on_sparse(matrix.fill_cache_() if is_cached else matrix), on_dense(dense))
    assert_is(matrix, dense)


def test_blocks_keep_their_cached_layouts_along_a_diagonal():
    blocks = [random_dense(3, 5), torch.zeros(0, 2, dtype=torch.float64), random_dense(4, 4)]
    joined = sparse.cat([SparseTensor.from_dense(block).fill_cache_() for block in blocks], [0, 1])
    assert joined.storage.num_cached_keys() == 5
    assert_is(joined, torch.block_diag(*blocks))


def test_matrices_of_different_layouts_are_joined(small):
    compressed = SparseTensor(rowptr=T([0, 1]), col=T([0]), value=T([9.0]))
    assert sparse.cat([compressed, small], 0).to_dense().tolist() == [[9, 0, 0], [0, 1, 2], [0, 0, 0], [3, 0, 4]]


def test_the_axes_of_the_values_are_selected_joined_and_reduced():
    dense = random_dense(4, 5, 3)
    matrix = SparseTensor.from_dense(dense)
    assert_is(sparse.cat([matrix[..., 1:], matrix[:, :, [0]]], -1), dense.roll(-1, 2))
    assert torch.equal(matrix.max(-1), matrix.storage.value().amax(1))


def test_numbers_for_each_entry_may_be_in_the_order_of_columns(small):
    by_column = T([30.0, 10.0, 20.0, 40.0])
    assert small.set_value(by_column, "csc").storage.value().tolist() == [10, 20, 30, 40]
    assert small.add_nnz(by_column, "csc").storage.value().tolist() == [11, 22, 33, 44]
    assert small.mul_nnz(by_column, "csc").storage.value().tolist() == [10, 40, 90, 160]
    assert small.masked_select_nnz(by_column < 25, "csc").storage.value().tolist() == [1, 2]
    assert small.index_select_nnz(T([0, 1]), "csc").storage.value().tolist() == [1, 3]
    with pytest.warns(UserWarning, match="layout"):
        small.set_value(by_column)


def test_vectors_apply_to_the_entries_of_rows_and_columns(small):
    vector, value = T([10, 20, 30]), small.storage.value()
    assert (vector[:, None] * small).storage.value().tolist() == [10, 20, 90, 120]
    assert (small.set_value(None) + vector[None]).storage.value().tolist() == [21, 31, 11, 31]
    small += vector[None]
    small *= vector[:, None]
    assert value.tolist() == [210, 320, 390, 1020]


@pytest.mark.parametrize("shape", [(4, 7), (7, 4), (0, 3)])
@pytest.mark.parametrize("k", [-9, -2, 0, 1, 5])
def test_diagonals_are_removed_and_replaced(shape, k):
    dense = random_dense(*shape)
    matrix, fresh = SparseTensor.from_dense(dense).fill_cache_(), 10.0 + torch.arange(len(dense.diagonal(k)))
    assert torch.equal(matrix.get_diag(), dense.diagonal())
    assert_is(matrix.set_diag(fresh, k), dense.diagonal_scatter(fresh, k))
    assert_is(matrix.fill_diag(8.0, k), dense.diagonal_scatter(0 * fresh + 8, k))
    assert_is(matrix.remove_diag(k), dense.diagonal_scatter(0 * fresh, k))
    assert not matrix.set_value(None).set_diag(k=k).has_value()


def test_the_mask_marks_the_places_of_entries_around_a_diagonal():
    assert diag.non_diag_mask(T([0, 2, 2]), T([1, 0, 3]), 3, 4, 0).tolist() == [False, True, False, True, False, True]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dim", [0, 1])
def test_reductions_take_only_the_entries(reduce, dim):
    dense = random_dense(5, 6, 2)
    expected = torch.stack([reduced(line[line[:, 0] != 0], reduce) for line in dense.unbind(1 - dim)])
    torch.testing.assert_close(getattr(sparse, reduce)(SparseTensor.from_dense(dense), dim), expected)


@pytest.mark.parametrize("dim", [0, 1])
def test_sums_of_half_types_do_not_stall(dim):
    ones = SparseTensor.from_dense(torch.ones(1, 4096, dtype=torch.float16))
    assert (ones if dim else ones.t()).sum(dim).tolist() == [4096]


def test_a_pattern_sums_to_its_counts(small):
    pattern = small.set_value(None)
    assert [pattern.sum(dim).tolist() for dim in (None, 0, 1)] == [4, [1, 1, 2], [2, 0, 2]]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32])
def test_products_reduce_each_row_of_each_batch(reduce, dtype):
    dense, x = random_dense(5, 6), random_dense(6, 6, 4, dtype=dtype, seed=1).view(2, 3, 6, 4)
    rows = [reduced((x * row.to(dtype)[:, None]).movedim(2, 0)[row != 0], reduce) for row in dense]
    torch.testing.assert_close(sparse.matmul(SparseTensor.from_dense(dense), x, reduce), torch.stack(rows, 2))


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (2, 3)])
def test_products_of_empty_matrices_are_zeros(shape, reduce):
    empty = SparseTensor.from_dense(torch.zeros(shape))
    assert torch.equal(empty.matmul(torch.ones(shape[1], 2), reduce), torch.zeros(shape[0], 2))
    assert (empty @ empty.t()).sizes() == [shape[0], shape[0]]


def test_extremes_name_the_first_entry_that_gives_them(small):
    x = T([[4.0, 1.0], [2.0, 5.0], [1.0, torch.nan]])
    values, entries = products.spmm_max(small, x)
    assert (values[:, 0].tolist(), entries.tolist()) == ([2, 0, 12], [[0, 1], [4, 4], [2, 3]])
    assert products.spmm_min(small, x)[1][:, 0].tolist() == [0, 4, 3]


DIFFERENTIABLE = {
    "sum": lambda A, x: A @ x,
    "mean": lambda A, x: A.matmul(x, "mean"),
    "max": lambda A, x: A.matmul(x, "max"),
    "sparse product": lambda A, x: (A @ A.t()).to_dense(),
    "normalised": lambda A, x: (A.set_diag(x[:, 0]) * A.sum(0)[None] * A.mean(1)[:, None]) @ x,
    "rearranged": lambda A, x: sparse.cat([A, A.to_symmetric("max")], 1)[[2, 0], 1:].to_dense(),
    "coordinates": lambda A, x: sparse.spmm(torch.stack(A.coo()[:2]).flip(1), A.storage.value(), 3, 3, x),
}


@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_gradients_reach_the_values_and_the_dense_operand(small, case):
    generator = torch.Generator().manual_seed(0)
    given = [torch.randn(shape, dtype=torch.float64, generator=generator, requires_grad=True) for shape in (4, (3, 2))]
    assert torch.autograd.gradcheck(lambda value, x: DIFFERENTIABLE[case](small.set_value(value, "coo"), x), given)


def test_autocast_leaves_a_product_alone():
    with torch.autocast("cpu", dtype=torch.bfloat16):
        assert (SparseTensor.from_dense(torch.ones(1, 257)) @ torch.ones(257, 1)).tolist() == [[257]]


def test_a_matrix_is_built_once_and_follows_edits(small, monkeypatch):
    built, from_csr = [], ts.from_csr
    monkeypatch.setattr(ts, "from_csr", lambda *args, **kwargs: built.append(1) or from_csr(*args, **kwargs))
    x = T([[1.0], [10.0], [100.0]])
    assert [(each @ x).flatten().tolist() for each in (small.detach(), small, small)] == [[210, 0, 403]] * 3
    small.storage.value().numpy()[0] = 5
    assert ((small @ x)[0].item(), len(built)) == (250, 1)
    small.storage.col().numpy()[0] = 0
    assert (small @ x)[0].item() == 205


def test_products_of_sparse_matrices_take_any_order_and_patterns(small):
    index, value = sparse.spspmm(T([[1, 0], [0, 1]]), T([2, 3]), T([[1, 0], [1, 1]]), T([5, 7]), 2, 2, 2)
    assert (index.tolist(), value.tolist()) == ([[0, 1], [1, 1]], [15, 14])
    pattern = small.set_value(None)
    assert_is(pattern @ small, pattern.to_dense() @ small.to_dense())
    assert not (pattern @ pattern).has_value()


def test_values_of_coordinates_may_be_batched():
    found = sparse.spmm(T([[1, 1], [0, 1]]), T([[1.0, 2.0], [3.0, 4.0]]), 2, 2, T([[1.0], [10.0]]))
    assert found.tolist() == [[[0], [21]], [[0], [43]]]


def test_nodes_are_relabelled_in_order_of_appearance(small):
    assert [part.tolist() for part in subgraphs.relabel(T([9, 4, 7, 9]), T([4, 5]))] == [[2, 0, 3, 2], [4, 5, 9, 7]]
    assert [part.tolist() for part in subgraphs.relabel(T([9, 4]), T([4, 4]))] == [[2, 1], [4, 4, 9]]
    square = subgraphs.relabel_one_hop(*small.csr(), T([2]), False)
    assert [part.tolist() for part in square] == [[0, 2, 2], [1, 0], [3, 4], [2, 0]]
    block, nodes = small.sample_adj(T([2, 1]), -1)
    assert (block.to_dense().tolist(), nodes.tolist()) == ([[4, 0, 3], [0, 0, 0]], [2, 1, 0])
    induced, entries = small.saint_subgraph(T([2, 0]))
    assert (induced.to_dense().tolist(), entries.tolist()) == ([[4, 3], [2, 0]], [2, 3, 1])


@pytest.mark.parametrize("replace", [False, True])
def test_samples_hold_only_the_rows_own_entries(replace):
    dense, rows = random_dense(9, 9), T([8, 1, 3, 0])
    block, nodes = SparseTensor.from_dense(dense).sample_adj(rows, 3, replace)
    (row, col, value), lengths = block.coo(), dense[rows].count_nonzero(1)
    assert torch.equal(value, dense[rows[row], nodes[col]])
    assert torch.equal(block.storage.rowcount(), 3 * (lengths > 0) if replace else lengths.clamp(max=3))
    assert replace or block.is_coalesced()


def test_samples_are_uniform_and_follow_the_seed():
    matrix = SparseTensor.from_dense(T([1, 2, 4]).expand(3000, 3))
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        draws.append(matrix.sample_adj(torch.arange(3000), 2)[0].sum(1).tolist())
    assert draws[0] == draws[1]
    assert Counter(draws[0]) == pytest.approx({3: 1000, 5: 1000, 6: 1000}, abs=100)


def test_dense_samples_and_walks_follow_the_entries(small):
    torch.manual_seed(0)
    assert [set(row) for row in small.sample(50).tolist()] == [{1, 2}, {1}, {0, 2}]
    assert SparseTensor(row=T([0, 1, 2]), col=T([1, 2, 0])).random_walk(T([1]), 3).tolist() == [[1, 2, 0, 1]]


def test_a_shuffled_path_is_reordered_next_to_the_diagonal():
    path = T([3, 0, 5, 1, 4, 2])
    matrix = SparseTensor(row=path[:-1], col=path[1:], sparse_sizes=(6, 6))
    ordered, perm = matrix.reverse_cuthill_mckee()
    assert (matrix.is_symmetric(), ordered.is_symmetric(), ordered.bandwidth()) == (False, True, 1)
    assert ordered == matrix.to_symmetric().permute(perm)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_conversions_keep_the_matrix(small, layout):
    assert small.to_scipy(layout).format == layout
    assert SparseTensor.from_scipy(small.to_scipy(layout)) == small
    tensor = getattr(small, f"to_torch_sparse_{layout}_tensor")()
    assert SparseTensor.from_torch_sparse_coo_tensor(tensor.to_sparse_coo()) == small
    assert SparseTensor.from_torch_sparse_csr_tensor(tensor.to_sparse_csr()) == small
    tensor = sparse.to_torch_sparse(*sparse.from_scipy(small.to_scipy(layout)), 3, 3)
    index, value = sparse.from_torch_sparse(tensor.coalesce())
    assert sparse.to_scipy(index, value, 3, 3).toarray().tolist() == small.to_dense().tolist()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"col": T([0])}, ValueError),
        ({"row": T([0]), "col": T([-1])}, IndexError),
        ({"row": T([2]), "col": T([0]), "sparse_sizes": (2, None)}, IndexError),
        ({"row": T([0]), "col": T([0, 1])}, ValueError),
        ({"row": T([0]), "col": T([0.0])}, TypeError),
        ({"rowptr": T([0, 2, 1]), "col": T([0])}, ValueError),
        ({"rowptr": T([0, 1]), "col": T([0]), "sparse_sizes": (2, 2)}, ValueError),
        ({"row": T([0]), "col": T([0]), "value": T([1, 2])}, ValueError),
    ],
)
def test_inconsistent_tensors_are_refused(arguments, error):
    with pytest.raises(error, match=r"must|needs"):
        SparseTensor(**arguments)


@pytest.mark.parametrize(
    "use",
    [
        lambda A: A @ torch.ones(2, 3),
        lambda A: A @ A,
        lambda A: A.to_dense(),
        lambda A: A.set_diag(),
        lambda A: A.sum(0) + A.sum(1),
        lambda A: A.saint_subgraph(T([0, 1])),
        lambda A: A.to_scipy("csr"),
        lambda A: A.to_torch_sparse_csr_tensor(),
    ],
)
@pytest.mark.parametrize(
    "tensors",
    [
        {"row": T([0, 1]), "col": T([1, 7])},
        {"row": T([0, 1]), "col": T([1, -1])},
        {"row": T([0, 7]), "col": T([1, 0])},
        {"rowptr": T([0, 9, 2]), "col": T([1, 0])},
    ],
)
def test_trusted_indices_out_of_range_are_errors_when_used(tensors, use):
    matrix = SparseTensor(**tensors, value=torch.ones(2), sparse_sizes=(2, 2), is_sorted=True, trust_data=True)
    with pytest.raises((IndexError, ValueError)):
        use(matrix)


@pytest.mark.parametrize(
    "use",
    [
        lambda A: A[3],
        lambda A: A[:, [-4]],
        lambda A: A[T([True, False])],
        lambda A: A[0, 0, 0],
        lambda A: A.narrow(1, 2, 2),
        lambda A: A.sum(2),
        lambda A: A.sparse_resize((2, 3)),
        lambda A: A.sample_adj(T([3]), 1),
        lambda A: A.sample(1, T([-1])),
        lambda A: indices.ind2ptr(T([0, 3]), 3),
    ],
)
def test_selections_out_of_range_are_errors(small, use):
    with pytest.raises(IndexError):
        use(small)


def test_copies_and_files_hold_the_matrix(small):
    small @ torch.ones(3, 1)
    file = io.BytesIO()
    torch.save(small, file)
    with torch.serialization.safe_globals([SparseTensor, sparse.SparseStorage]):
        assert torch.load(io.BytesIO(file.getvalue()), weights_only=True) == small
    assert copy.deepcopy(small) == pickle.loads(pickle.dumps(small)) == small != small.fill_value(1.0)
    assert (small.is_shared(), small.share_memory_().is_shared()) == (False, True)


def test_a_pickle_with_the_original_names_opens(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_sparse", sparse)
    for kind, name in sparse.PICKLED_AS:
        monkeypatch.setitem(sys.modules, name.rpartition(".")[0], sys.modules[kind.__module__])
    theirs = pickle.dumps(small, protocol=2).replace(b"tilesparse.pyg.torch_sparse", b"torch_sparse")
    assert pickle.loads(theirs) == small
    names = "row rowptr col value sparse_sizes rowcount colptr colcount csr2csc csc2csr"
    assert set(vars(small.storage)) == {f"_{name}" for name in names.split()}


@pytest.mark.slow
def test_matrices_come_through_a_loaders_workers(small):
    loader = torch.utils.data.DataLoader([small, small.t()], batch_size=None, num_workers=1, collate_fn=sparse.t)
    assert list(loader) == [small.t(), small]


def test_each_original_module_has_its_function_and_metis_is_absent():
    for theirs, ours in sparse.SUBMODULES.items():
        name = {"rw": "random_walk", "saint": "saint_subgraph"}.get(theirs, theirs)
        assert getattr(importlib.import_module(f"{sparse.__name__}.{ours}"), name) is getattr(sparse, name)
    assert not hasattr(sparse, "partition")
    assert not hasattr(SparseTensor, "partition")


def layer(adjacency: torch.Tensor | SparseTensor, x: torch.Tensor) -> torch.Tensor:
    if isinstance(adjacency, torch.Tensor):
        return x
    looped = sparse.fill_diag(sparse.matmul(adjacency, sparse.t(adjacency)), 1.0)
    scaled = sparse.mul(looped, 1 / sparse.sum(looped, 1).view(-1, 1))
    return sparse.matmul(sparse.cat([sparse.add(scaled, adjacency), scaled.coalesce()], 0), x, "max")


@pytest.mark.slow
def test_a_scripted_function_has_the_same_result_and_gradients(small):
    given = small.requires_grad_().storage.value(), random_dense(3, 4, dtype=torch.float32).requires_grad_()
    results = [function(small, given[1]) for function in (layer, torch.jit.script(layer))]
    torch.testing.assert_close(*[(result, torch.autograd.grad(result.sum(), given)) for result in results])


@pytest.mark.slow
def test_every_function_that_needs_no_scipy_can_be_scripted():
    unscriptable = {"SparseStorage", "SparseTensor", "__version__", "from_scipy", "to_scipy", "reverse_cuthill_mckee"}
    for name in sorted(set(sparse.__all__) - unscriptable - {"matmul"}):  # An overloaded function needs a caller.
        assert torch.jit.script(getattr(sparse, name)).name == name
