"""Every operator against its plain reference, on drawn matrices, threads and shapes.

Operands and results touch guard pages. Each shape and type compiles kernels, so only `--long` draws from several.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import reference
import reference_messages as messages
import reference_structure as structure
from hypothesis import given
from hypothesis import strategies as st
from structures import guarded

import tilesparse as ts
from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.messages import row_schedule
from tilesparse.backends.cpu.products import direct, spgemm_bins, spmv_amb, spmv_rows
from tilesparse.backends.cpu.structure import convert, sampling
from tilesparse.planning import balance
from tilesparse.runtime import memory

OPS, REDUCTIONS = ["add", "sub", "mul", "div"], ["sum", "mean", "max", "min"]
LONG = pytest.mark.long
KINDS = pytest.mark.parametrize(
    ("trailing", "dtype"),
    [((2, 3), "float32"), pytest.param((3, 23), "float64", marks=LONG), pytest.param((1, 41), "float16", marks=LONG)],
    ids=str,
)


def act_as_if_large(patch, is_far):
    """Have small matrices cut into many tasks, shared between threads, prefetched and streamed.

    Only names that Python reads may be patched. One that a kernel reads would be compiled in, and outlast the test.
    """
    for module in (direct, row_schedule, spgemm_bins):
        patch.setattr(module, "_TASK_WORK", 16)
    patch.setattr(sampling, "cut_tasks", lambda indptr: np.arange(len(indptr)))
    patch.setattr(balance, "_MOST_ENTRIES", 16)
    patch.setattr(convert, "_PER_THREAD", 1)
    for module in (spmv_amb, spmv_rows):
        patch.setattr(module, "SLOTS_PER_THREAD", 1)
    for name in ["WORK_PER_THREAD", "_NEAR_BYTES", "_STREAM_BYTES", *["_FAR_BYTES"] * is_far]:
        patch.setattr(traffic, name, 1)


@pytest.fixture(scope="module")
def problem(make_entries):
    """`with problem(data, dtype) as it` draws a matrix, a thread count and a side for the guard pages."""

    @contextmanager
    def draw_one(data, dtype="float32", *, square=False):
        draw, before = data.draw, ts.get_num_threads()
        rng, at_end = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.booleans())
        rows = draw(st.integers(0, 40))
        cols = rows if square else draw(st.integers(0, 40))

        def numbers(*shape, special=False):
            """Exact in every type, so that there are ties, and never 0."""
            array = (rng.integers(1, 9, shape) * rng.choice([-0.25, 0.25], shape)).astype(dtype)
            if special and array.size:
                for number in draw(st.lists(st.sampled_from([np.inf, -np.inf, np.nan]), max_size=2)):
                    array.flat[rng.integers(array.size)] = number
            return guarded(array, at_end=at_end)

        def entries(rows, cols):
            nnz = draw(st.integers(0, 150)) if rows and cols else 0
            cells = rng.random((2, nnz)) ** draw(st.sampled_from([1, 4])) * [[rows], [cols]]  # even, or crowded
            row, col = cells[:, np.argsort(cells[0]) if draw(st.booleans()) else slice(None)].astype(int)
            return make_entries()._make([(rows, cols), row, col, numbers(nnz)])

        def fenced(shape, dtype):
            return guarded(np.full(shape, 77, dtype), at_end=at_end)

        with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
            patch.setattr(memory, "empty", fenced)
            patch.setattr(memory, "long_lived", fenced)
            if (size := draw(st.sampled_from(["small", "cached", "in main memory"]))) != "small":
                act_as_if_large(patch, size != "cached")
            ts.set_num_threads(draw(st.sampled_from([1, 2, 7])))
            try:
                A = (drawn := entries(rows, cols)).matrix()
                yield SimpleNamespace(A=A, entries=drawn, rows=rows, cols=cols, rng=rng, numbers=numbers, more=entries)
            finally:
                ts.set_num_threads(before)

    return draw_one


def wide(*arrays):
    return [None if array is None else array.astype(np.float64) for array in arrays]


def as_lists(arrays):
    return [np.asarray(array).tolist() for array in arrays]


def pairs_of(matrix):
    return list(zip(*as_lists(matrix.coo()), strict=True))


@pytest.mark.parametrize(
    ("width", "dtype"),
    [
        (7, "float32"),
        (128, "float32"),
        *(pytest.param(*each, marks=LONG) for each in [(3, "float64"), (41, "float16")]),
    ],
)
@given(
    data=st.data(), strategy=st.sampled_from([None, "rows", "tiles", "hybrid"]), flags=st.tuples(*[st.booleans()] * 2)
)
def test_spmm_into_a_given_array(problem, width, dtype, data, strategy, flags):
    with problem(data, dtype) as it:
        (is_pattern, reorder), X, out = flags, it.numbers(it.cols, width, special=True), it.numbers(it.rows, width)
        entries, before = it.entries.holding(None) if is_pattern else it.entries, out.copy()
        A = entries.matrix()
        A = A if strategy is None else ts.plan(A, width, dtype=dtype, strategy=strategy, reorder=reorder)
        reference.assert_product(A @ X, entries, X)
        assert ts.spmm(A, X, out=out, alpha=2, beta=-1) is out
        messages.assert_close(out, 2 * reference.spmm(*entries, X) - before, dtype)


@given(data=st.data(), strategy=st.sampled_from([None, "amb"]), reorder=st.booleans())
def test_spmv(problem, data, strategy, reorder):
    with problem(data) as it:
        A = it.A if strategy is None else ts.plan(it.A, 1, strategy=strategy, reorder=reorder)
        x = it.numbers(it.cols, special=True)
        reference.assert_product(ts.spmv(A, x), it.entries, x)


@given(data=st.data(), cols=st.sampled_from([0, 1, 9, 700, 100_000]))
def test_spgemm(problem, data, cols):
    with problem(data) as it:
        right = it.more(it.cols, cols)
        reference.assert_sparse_product(it.A @ right.matrix(), it.entries, right)
        again = ts.plan_spgemm(it.A, right.matrix())(-it.entries.values, right.values)
        reference.assert_sparse_product(again, it.entries.holding(-it.entries.values), right)


@KINDS
@given(data=st.data(), op=st.sampled_from(OPS), reduce=st.sampled_from(REDUCTIONS))
def test_aggregate(problem, trailing, dtype, data, op, reduce):
    with problem(data, dtype) as it:
        X, E = it.numbers(it.cols, *trailing, special=True), it.numbers(it.A.nnz, trailing[0], 1, special=True)
        expected = messages.aggregate(it.entries, *wide(X, E), op=op, reduce=reduce)
        found = ts.aggregate(it.A, X, E, op=op, reduce=reduce)
        # Quotients are rounded, and may cancel.
        np.testing.assert_allclose(found, expected, rtol=4 * np.finfo(dtype).eps, atol=1e-4 * (op == "div"))


@KINDS
@given(data=st.data(), op=st.sampled_from(["dot", *OPS]))
def test_sddmm(problem, trailing, dtype, data, op):
    with problem(data, dtype) as it:
        X, Y = (it.numbers(count, *trailing, special=True) for count in it.A.shape)
        messages.assert_close(ts.sddmm(it.A, X, Y, op=op), messages.sddmm(it.entries, *wide(X, Y), op=op), dtype)


@KINDS
@given(data=st.data(), over=st.sampled_from(["row", "col"]))
def test_edge_softmax(problem, trailing, dtype, data, over):
    with problem(data, dtype) as it:
        scores = it.numbers(it.A.nnz, np.prod(trailing))
        scores *= data.draw(st.sampled_from([1, 64]))
        expected = messages.edge_softmax(it.entries, *wide(scores), over=over)
        messages.assert_close(ts.edge_softmax(it.A, scores, over=over), expected, dtype)


@KINDS
@given(data=st.data(), score=st.sampled_from(["dot", "additive"]))
def test_attention(problem, trailing, dtype, data, score):
    with problem(data, dtype) as it:
        keys = [it.numbers(count, *trailing[: 1 + (score == "dot")]) for count in it.A.shape]
        value, bias = it.numbers(it.cols, *trailing), it.numbers(it.A.nnz, trailing[0]) if score == "dot" else None
        expected = messages.attention(it.entries, *wide(*keys, value), 0.0 if bias is None else bias, score=score)
        messages.assert_close(ts.attention(it.A, *keys, value, bias=bias, score=score), expected, dtype)


@KINDS
@given(data=st.data(), reduce=st.sampled_from(REDUCTIONS))
def test_segments(problem, trailing, dtype, data, reduce):
    with problem(data, dtype) as it:
        indptr, values, index = it.A.csr()[0], it.numbers(it.A.nnz, *trailing, special=True), it.entries.row
        expected = messages.segment_reduce(*wide(values), indptr, reduce=reduce)
        messages.assert_close(ts.segment_reduce(values, indptr, reduce=reduce), expected, dtype)
        X, W = it.numbers(it.A.nnz, 5), it.numbers(it.rows, 5, trailing[1] + 4)
        messages.assert_close(ts.segment_mm(X, W, indptr), messages.segment_mm(*wide(X, W), indptr), dtype)
        messages.assert_close(ts.gather_mm(X, W, index), messages.gather_mm(*wide(X, W), index), dtype)


@given(data=st.data(), count=st.integers(-1, 6), flag=st.booleans())
def test_structure(problem, data, count, flag):
    with problem(data, square=True) as it:
        A, pairs, weights = it.A, pairs_of(it.A), it.entries.values
        rows, cols = (it.rng.permutation(it.rows)[: data.draw(st.integers(0, it.rows))].tolist() for _ in range(2))
        assert as_lists(A.csr()) == list(structure.csr(pairs, it.rows))
        part, ids = ts.submatrix(A, rows, cols)
        assert (pairs_of(part), ids.tolist()) == structure.submatrix(pairs, rows, cols)
        wanted = list(zip(rows, cols, strict=False))
        found = ts.find_entries(A, rows[: len(wanted)], cols[: len(wanted)])
        assert found.tolist() == [pairs.index(pair) if pair in pairs else -1 for pair in wanted]
        assert pairs_of(ts.sort(A).matrix) == sorted(pairs)
        np.testing.assert_array_equal(ts.coalesce(A).to_dense(), it.entries.dense())
        if rows:
            assert [tuple(as_lists(level)) for level in ts.bfs(A, rows[:3])] == structure.bfs(pairs, rows[:3])

        indptr, ids = ts.topk_rows(A, rows, count, weights, largest=flag)
        best = [structure.topk(pairs, row, count, weights, flag) for row in rows]
        assert as_lists(np.split(ids, indptr[1:-1]) if rows else []) == best
        indptr, ids = ts.sample_rows(A, rows, count, weights=abs(weights) if flag else None, seed=count + 1)
        assert np.diff(indptr).tolist() == list(map(len, best))
        assert (len(set(ids)), it.entries.row[ids].tolist()) == (len(ids), np.repeat(rows, np.diff(indptr)).tolist())
        block, col_ids = ts.to_block(A, rows, ids)
        assert (pairs_of(block), col_ids.tolist()) == structure.to_block(pairs, rows, ids.tolist())
