"""What the operators on a structure accept, and how they share the machine. `tests/conformance` holds their answers."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilesparse as ts

A = ts.from_coo([2, 0, 1, 0], [1, 2, 0, 1], [10.0, 20.0, 30.0, 40.0])


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: ts.row_nnz(A, 3), IndexError, "rows is 3, which is out of range"),
        (lambda: ts.row_nnz(A, np.array([2**63], np.uint64)), IndexError, "is 9223372036854775808"),
        (lambda: ts.row_nnz(A, 2**70), IndexError, "out of range"),
        (lambda: ts.row_entries(A, [0]), TypeError, "row must be an integer"),
        (lambda: ts.slice_rows(A, [True, False, True]), TypeError, "rows must hold integers, got bool"),
        (lambda: ts.slice_rows(A, [[0]]), ValueError, "rows must be 1-D"),
        (lambda: ts.slice_rows(A, slice(0, 2, 0)), ValueError, "step cannot be zero"),
        (lambda: ts.find_entries(A, [0, 1], [0]), ValueError, "equally long, got 2 and 1"),
        (lambda: ts.sample_rows(A, [0], -2), ValueError, "fanout must be from -1"),
        (lambda: ts.sample_rows(A, [0], 10**15, replace=True), ValueError, "cannot fit"),
        (lambda: ts.sample_rows(A, [0], 1, weights=[1, 2]), ValueError, r"weights must have shape \(4,\)"),
        (lambda: ts.topk_rows(A, [0], 1, [1j] * 4), TypeError, "weights must hold real numbers"),
        (lambda: ts.bfs(ts.from_coo([0], [1]), [0]), ValueError, "must be square"),
        (lambda: ts.block_diag([]), ValueError, "at least one matrix"),
        (lambda: ts.block_diag([A, np.eye(2)]), TypeError, r"matrices\[1\]"),
        (lambda: ts.row_nnz(A, 1.0), TypeError, "rows must be an integer"),
        (lambda: ts.block_diag(A), TypeError, "a sequence of matrices"),
        (lambda: ts.block_diag([ts.from_coo([0], [2**30])] * 2), ValueError, "the limit is"),
        (lambda: ts.slice_rows(ts.from_coo([0] * 10**6, [0] * 10**6), np.zeros(10**6, int)), ValueError, "cannot fit"),
    ],
)
def test_bad_input_is_refused_by_name(use, error, message):
    with pytest.raises(error, match=message):
        use()


def test_integers_give_integers_and_results_have_names():
    assert (ts.row_nnz(A, np.int8(0)), ts.find_entries(A, 0, 1), ts.find_entries(A, 0, [1, 0]).tolist()) == (
        2,
        3,
        [3, -1],
    )
    assert type(ts.row_nnz(A, 0)) is type(ts.find_entries(A, 1, 1)) is int
    assert ts.submatrix(ts.plan(A), slice(1), range(1, 3)).matrix.to_dense().tolist() == [[40, 20]]
    assert [level.nodes.tolist() for level in ts.bfs(A.to_scipy(), 1)] == [[1], [0], [2]]


def test_writing_to_an_argument_or_a_result_changes_no_matrix():
    torch = pytest.importorskip("torch")
    for source in (A, A.with_values(torch.tensor([10.0, 20, 30, 40], requires_grad=True))):
        rows, entries = np.array([0]), np.array([3, 1])
        results = ts.sort(source), ts.slice_rows(source, rows), ts.to_block(source, rows, entries)
        for array in (rows, entries, *(ids for _, ids in results), *source.csr(), *ts.sample_rows(source, [0], -1)):
            array.fill(2)
        assert [matrix.values.tolist() for matrix, _ in results] == [[40, 20, 30, 10], [20, 40], [40, 20]]
        assert ts.sort(source).entry_ids.tolist() == [3, 1, 2, 0]


def test_a_saved_plan_and_a_pickle_keep_their_entry_ids(tmp_path):
    ts.plan(A).save(tmp_path / "plan")
    for B in (ts.load_plan(tmp_path / "plan"), pickle.loads(pickle.dumps(A))):
        block, col_ids = ts.to_block(B, [0, 2], [0, 1])
        assert (block.to_dense().tolist(), col_ids.tolist()) == ([[0, 20, 0], [0, 0, 10]], [0, 2, 1])


@pytest.mark.parametrize("element", ["bool", "uint8", "uint64", "complex64"])
def test_duplicates_of_any_type_are_summed_as_scipy_does(element):
    B = ts.from_coo([0, 1, 0, 0], [1, 0, 1, 1], np.array([150, 0, 100, 1]).astype(element))
    merged = ts.coalesce(B).values
    assert (merged.dtype, merged.tolist()) == (np.dtype(element), B.to_scipy().data.tolist())


def everything(B, rows):
    part, inner = ts.slice_rows(B, rows), ts.submatrix(B, rows, rows[::-1])
    found = [*B.csr(), *B.T.csr(), *part.matrix.csr(), *inner.matrix.csr(), part.entry_ids, inner.entry_ids]
    found += [
        ts.sort(B).entry_ids,
        ts.coalesce(B).values,
        ts.find_entries(B, *B.coo()),
        *ts.topk_rows(B, rows, 3, B.values),
    ]
    found += [
        *ts.to_block(B, rows, part.entry_ids).matrix.coo(),
        *(ids for level in ts.bfs(B, rows[:2]) for ids in level),
    ]
    return [array.tobytes() for array in found]


@given(seed=st.integers(0, 2**32), nodes=st.integers(1, 3000), nnz=st.integers(0, 500))
def test_the_back_ends_agree_to_the_bit(seed, nodes, nnz):
    rng, found = np.random.default_rng(seed), []
    arrays, rows = (
        (*rng.integers(0, nodes, (2, nnz)) // rng.integers(1, 40), rng.normal(size=nnz)),
        rng.permutation(nodes),
    )
    for backend in ("cpu", "portable"):
        with ts.use_backend(backend):
            found.append(everything(ts.from_coo(*arrays, shape=(nodes, nodes)), rows[: 1 + seed % nodes]))
    assert found[0] == found[1]


def test_a_large_graph_gives_the_same_at_any_thread_count(rng, threads):
    arrays, rows, runs = (*rng.integers(0, 5000, (2, 300_000)), rng.random(300_000)), rng.permutation(5000)[:3000], []
    for count in (1, 2, 7):
        threads(count)
        B = ts.from_coo(*arrays)
        options = [
            {"weights": weights, "replace": replace} for weights in (None, B.values) for replace in (False, True)
        ]
        runs.append(
            [*everything(B, rows), *(ts.sample_rows(B, rows, 20, seed=1, **each)[1].tobytes() for each in options)]
        )
    with ts.use_backend("portable"):
        assert everything(ts.from_coo(*arrays), rows) == runs[0][:-4]
    assert runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize("born", ["coo", "csr"])
def test_a_slice_or_a_sample_takes_no_memory_for_the_rest_of_the_graph(born):
    nodes = 10**6
    B = (
        ts.from_coo(np.arange(nodes), np.arange(nodes)[::-1])
        if born == "coo"
        else ts.from_csr(np.arange(nodes + 1), np.arange(nodes))
    )
    B, rows, weights = B.with_values(np.ones(nodes)), np.arange(0, nodes, 10**4), np.ones((nodes, 2), np.float32)[:, 0]

    def batch():
        ts.slice_rows(B, rows), ts.slice_rows(B, slice(5, 99)), ts.submatrix(B, rows, rows), ts.row_nnz(B, rows)
        ts.to_block(B, rows, ts.sample_rows(B, rows, 3, weights=weights, exclude=[5]).entry_ids)
        ts.submatrix(B, rows, slice(9, None)), ts.sample_rows(B, rows, 3), ts.topk_rows(B, rows, 1, weights)

    batch()
    ts.release_memory()
    tracemalloc.start()
    batch()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < nodes / 10


def test_forked_workers_sample_and_each_has_draws_of_its_own():
    torch = pytest.importorskip("torch")
    B = ts.from_coo(*torch.randint(100, (2, 200_000), generator=torch.Generator().manual_seed(0)))
    rows = torch.arange(100)

    def collate(_):
        fixed, free = (ts.sample_rows(B, rows, 500, seed=seed).entry_ids for seed in (3, None))
        return fixed, free, ts.to_block(B, rows, free).matrix @ torch.ones(100)

    here = collate(None)
    loader = torch.utils.data.DataLoader(
        range(2), num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=120
    )
    first, second = loader
    assert first[0].equal(here[0])
    assert second[0].equal(here[0])
    assert (first[1].equal(second[1]), first[2].tolist()) == (False, [500] * 100)


@pytest.mark.filterwarnings("error")
def test_a_large_value_without_a_duplicate_overflows_nothing():
    assert ts.coalesce(ts.from_coo([0, 0, 1], [0, 0, 1], np.float32([1, 1, 2**127]))).values.tolist() == [2, 2**127]


@pytest.mark.parametrize("backend", ["cpu", "portable"])
def test_live_parts_made_in_inference_mode_compile_and_train(backend):
    torch = pytest.importorskip("torch")
    torch.compiler.reset()
    weight = torch.nn.Parameter(torch.ones(3))
    B = ts.from_coo(torch.tensor([1, 0, 1]), torch.tensor([0, 1, 0]), weight)
    with ts.use_backend(backend), torch.inference_mode():
        parts = ts.sort(B).matrix, ts.coalesce(B), ts.slice_rows(B, [1]).matrix
    total = torch.compile(lambda x: sum(ts.spmm(part, x).sum() for part in parts), fullgraph=True, backend="aot_eager")
    total(torch.tensor([1.0, 10])).backward()
    assert weight.grad.tolist() == [3, 20, 3]


def test_rows_are_sliced_inside_a_transform():
    torch = pytest.importorskip("torch")
    B = A.to("cpu", framework="torch").astype("float32")
    gradient = torch.func.grad(lambda x: (ts.slice_rows(B, torch.tensor([0, 2])).matrix @ x).sum())(torch.ones(3))
    assert gradient.tolist() == [0, 50, 20]
