"""Every strategy against the plain product. Each width and type compiles a kernel, so they are paired with care."""

import dataclasses
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes  # noqa: F401  NumPy knows bfloat16 from here on.
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from reference import assert_product

import tilesparse as ts

STRATEGIES = ["rows", "tiles", "hybrid", "auto"]


@pytest.fixture(params=["unplanned", *STRATEGIES])
def prepare(request):
    return lambda A: A if request.param == "unplanned" else ts.plan(A, strategy=request.param)


@st.composite
def problems(draw, width, dtype):
    """Entries in no order, with duplicates, dense blocks and empty rows, and an X. Some numbers may be special."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    rows, cols = draw(st.integers(0, 70)), draw(st.integers(0, 50))
    cells = np.empty((2, 0), int)
    if rows and cols:
        cells = rng.integers([[rows], [cols]], size=(2, draw(st.integers(0, 200))))
        for _ in range(draw(st.integers(0, 3))):
            block = np.meshgrid(rng.integers(rows, size=rng.integers(12)), rng.integers(cols, size=rng.integers(20)))
            cells = np.hstack([cells, np.reshape(block, (2, -1))])
    row, col = cells[:, np.argsort(cells[0]) if draw(st.booleans()) else rng.permutation(cells.shape[1])]
    values, X = rng.normal(size=len(row)), rng.normal(size=(cols, width))
    for array in (values, X.reshape(-1)):
        for special in draw(st.lists(st.sampled_from([0, np.inf, -np.inf, np.nan]), max_size=3)) if array.size else ():
            array[rng.integers(array.size)] = special
    return ((rows, cols), row, col, values.astype(dtype) if draw(st.integers(0, 4)) else None), X.astype(dtype)


def matrix_of(entries):
    shape, row, col, values = entries
    return ts.from_coo(row, col, values, shape=shape)


CASES = [(width, "float32") for width in (0, 1, 7, 41, 602)]
CASES += [(3, "float64"), (41, "float64"), (7, "float16"), (41, "float16"), (1, "bfloat16"), (41, "bfloat16")]


@pytest.mark.parametrize(("width", "dtype"), CASES)
@settings(max_examples=25)
@given(data=st.data())
def test_every_strategy_gives_the_plain_product(width, dtype, data):
    entries, X = data.draw(problems(width, dtype))
    A, reorder = matrix_of(entries), data.draw(st.sampled_from([True, False, "auto"]))
    plans = {name: ts.plan(A, max(width, 1), dtype=dtype, strategy=name, reorder=reorder) for name in STRATEGIES}
    assert (plans["rows"].stats.row_nnz, plans["tiles"].stats.tile_nnz) == (A.nnz, A.nnz)
    for side in (A, *plans.values()):
        Y = side @ X
        assert Y.dtype == dtype
        assert_product(Y, entries, X)


@given(problems(3, "float64"), st.sampled_from(STRATEGIES), st.booleans())
def test_a_product_from_the_left_is_that_of_the_transpose(problem, strategy, reorder):
    entries, X = problem
    transposed = matrix_of((entries[0][::-1], entries[2], entries[1], entries[3]))
    for side in (transposed, ts.plan(transposed, 3, strategy=strategy, reorder=reorder)):
        assert_product((X.T @ side).T, entries, X)


@pytest.mark.parametrize(("width", "dtype"), [(7, "float32"), (3, "float64"), (41, "float16"), (41, "bfloat16")])
@settings(max_examples=15)
@given(data=st.data())
def test_a_tensor_gives_the_bits_that_an_array_gives(width, dtype, data):
    torch = pytest.importorskip("torch")
    entries, X = data.draw(problems(width, dtype))
    tensor = torch.from_numpy(X.astype(np.float64)).to(getattr(torch, dtype))
    for side in (matrix_of(entries), ts.plan(matrix_of(entries), strategy=data.draw(st.sampled_from(STRATEGIES)))):
        Y = side @ tensor
        assert Y.dtype == tensor.dtype
        assert_array_equal(Y.double().numpy(), (side @ X).astype(np.float64))


@given(problems(1, "float64"), st.sampled_from(["int64", "int8", "bool", "complex128"]))
def test_the_tile_engine_takes_integers_and_complex_numbers(problem, dtype):
    (shape, row, col, values), X = problem
    unit = 20 + 30j if dtype == "complex128" else 20
    values, X = (
        None if a is None else (np.nan_to_num(a, posinf=1, neginf=1) * unit).astype(dtype) for a in (values, X)
    )
    assert_product(ts.plan(matrix_of((shape, row, col, values)), strategy="tiles") @ X, (shape, row, col, values), X)


@pytest.fixture(scope="module")
def mixed():
    """Dense communities under shuffled names, scattered entries, two hub rows and a hub column."""
    rng = np.random.default_rng(2)
    nodes, names = 3000, rng.permutation(3000)
    inside = np.nonzero(rng.random((12, 48, 48)) < 0.9)
    cells = [names[np.array(inside[1:]) + 48 * inside[0]], rng.integers(nodes, size=(2, 8000))]
    cells += [[[hub] * size, rng.integers(nodes, size=size)] for hub, size in ((names[5], 8193), (nodes - 1, 17_000))]
    cells += [[rng.integers(nodes, size=9000), [7] * 9000]]
    row, col = rng.permutation(np.hstack(cells), axis=1)
    X = rng.integers(-4, 5, (nodes, 41)).astype(np.float32)  # Small integers, so that every sum is exact.
    return ((nodes, nodes), row, col, rng.integers(-4, 5, len(row)).astype(np.float32)), X


@pytest.mark.parametrize("reorder", [True, False])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_hubs_and_communities_are_summed_exactly_in_both_directions(mixed, strategy, reorder):
    entries, X = mixed
    A = matrix_of(entries)
    P, foreign = ts.plan(A, 41, strategy=strategy, reorder=reorder), A.to_scipy()
    if strategy == "hybrid" and reorder:
        assert min(P.stats.tile_nnz, P.stats.row_nnz) > 0
    for side in (A, P):
        assert_array_equal(side @ X, foreign @ X)
        assert_array_equal(side.T @ X, foreign.T @ X)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_infinities_and_nan_pass_through_hubs_and_both_engines(mixed, dtype):
    (shape, row, col, values), X = mixed
    entries, X = (shape, row, col, values.astype(dtype)), X.astype(dtype)
    X[[7, 100, 2000], [0, 20, 40]] = np.inf, -np.inf, np.nan
    assert_product(ts.plan(matrix_of(entries), 41, strategy="hybrid", reorder=True) @ X, entries, X)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_half_precision_sum_does_not_stall(prepare, dtype):
    A = prepare(ts.from_coo([0] * 4096, np.arange(4096)))
    assert (A @ np.ones((4096, 41), dtype)).tolist() == [[4096] * 41]


def test_padding_never_meets_an_infinity(prepare):
    assert (prepare(ts.from_coo([0, 1], [0, 1])) @ np.array([1, np.inf])).tolist() == [1, np.inf]


def test_a_stored_zero_does_meet_an_infinity(prepare):
    assert_array_equal(prepare(ts.from_coo([0, 1], [0, 0], [0.0, 1])) @ np.array([np.inf]), [np.nan, np.inf])


def test_there_may_be_more_entries_than_cells(prepare):
    assert (prepare(ts.from_edge_index([[0] * 3, [0] * 3])) @ np.array([2.0])).tolist() == [6]


def test_a_window_may_have_more_columns_than_16_bits_count():
    row, col = np.indices((4, 70_000)).reshape(2, -1)
    assert (ts.plan(ts.from_coo(row, col), strategy="tiles") @ np.ones(70_000)).tolist() == [70_000] * 4


def test_an_offset_into_x_may_pass_2_to_the_31(tmp_path):
    cols = 2**31 // 41 + 1000
    X = np.memmap(tmp_path / "X", np.float16, "w+", shape=(cols, 41))  # A file of holes, which takes no room.
    X[-1] = 3
    assert (ts.from_coo([0], [cols - 1]) @ X).tolist() == [[3] * 41]


@pytest.fixture(scope="module")
def rough(mixed):
    """A matrix and an X whose sums round, with enough work for several threads."""
    rng = np.random.default_rng(3)
    A = matrix_of(mixed[0])
    return A.with_values(rng.normal(size=A.nnz).astype(np.float32)), rng.normal(size=(3000, 602)).astype(np.float32)


def test_neither_the_plan_nor_the_bits_depend_on_the_thread_count(rough, prepare, threads):
    A, X = rough
    outcomes = set()
    for count in (1, 2, 5):
        threads(count)
        side = prepare(A)
        stats = dataclasses.replace(side.stats, seconds=0) if isinstance(side, ts.Plan) else None
        outcomes.add((stats, (side @ X).tobytes(), (side.T @ X).tobytes()))
    assert len(outcomes) == 1


def test_several_threads_may_make_the_first_products_at_once(rough, prepare):
    A, X = rough
    expected, fresh = prepare(A).T @ X, prepare(ts.from_coo(*A.coo(), A.values))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: np.array_equal(fresh.T @ X, expected), range(8)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_plans_and_multiplies_as_its_parent_did(rough, threads):
    threads(2)
    A, X = rough
    P = ts.plan(A, strategy="hybrid")
    expected = P @ X

    def multiply():
        assert_array_equal(P @ X, expected)
        assert_array_equal(ts.plan(A, strategy="hybrid") @ X, expected)

    child = multiprocessing.get_context("fork").Process(target=multiply, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    multiply()
