"""Every back end against the plain product."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import as_numbers, assert_product, spmm

import tilesparse as ts

STRATEGIES = ["rows", "tiles", "hybrid", "auto"]


def matrix_of(entries):
    shape, row, col, values = entries
    return ts.from_coo(row, col, values, shape=shape)


def problem(seed, width, specials=()):
    """Entries in no order, with duplicates, dense blocks and empty rows, and an X. Every type holds the values."""
    rng = np.random.default_rng(seed)
    rows, cols = rng.integers(1, 90, 2).tolist()
    cells = rng.integers([[rows], [cols]], size=(2, rng.integers(200)))
    for _ in range(rng.integers(3)):
        block = np.meshgrid(rng.integers(rows, size=rng.integers(20)), rng.integers(cols, size=rng.integers(20)))
        cells = np.hstack([cells, np.reshape(block, (2, -1))])
    row, col = cells[:, np.argsort(cells[0]) if seed % 2 else rng.permutation(cells.shape[1])]
    values, X = rng.integers(-64, 65, len(row)) / 32, rng.normal(size=(cols, width))
    for array in (values, X.reshape(-1)):
        for special in specials if array.size else ():
            array[rng.integers(array.size)] = special
    return ((rows, cols), row, col, values if seed % 3 else None), X


@pytest.fixture(scope="module")
def mixed():
    """A dense corner under shuffled names among scattered entries, so that rows have entries on both engines."""
    rng = np.random.default_rng(2)
    shape, row_names, col_names = (150, 3000), rng.permutation(150), rng.permutation(3000)
    inside = np.nonzero(rng.random((64, 128)) < 0.95)
    cells = [[row_names[inside[0]], col_names[inside[1]]], rng.integers([[149], [3000]], size=(2, 2500))]
    row, col = rng.permutation(np.hstack(cells), axis=1)
    X = rng.integers(-2, 3, (3000, 24))  # Small integers, so that every sum is exact.
    return (shape, row, col, rng.integers(-2, 3, len(row)).astype(np.float32)), X


def hybrid_plan(rig, entries, dtype="float32"):
    P = rig.plan(matrix_of(entries), 128, dtype=dtype, strategy="hybrid", reorder=True)
    assert min(P.stats.tile_nnz, P.stats.row_nnz) > 0
    return P


@pytest.mark.parametrize(("seed", "width"), [(1, 1), (2, 7), (3, 41), (4, 32)])
def test_every_strategy_gives_the_plain_product(rig, dtype, seed, width):
    entries, numbers = problem(seed, width)
    A, X = matrix_of(entries), rig.array(numbers, dtype)
    A = A if A.is_pattern else A.astype("float16")  # Under NumPy, this promotes nothing.
    plans = {name: rig.plan(A, width, dtype=dtype, strategy=name, reorder=seed > 2) for name in STRATEGIES}
    assert (plans["rows"].stats.row_nnz, plans["tiles"].stats.tile_nnz) == (A.nnz, A.nnz)
    for side in (A, *plans.values()):
        Y = side @ X
        assert (type(Y), Y.dtype) == (type(X), X.dtype)
        assert rig.framework != "torch" or Y.device == X.device
        assert_product(Y, entries, X)


@pytest.mark.parametrize("seed", [5, 7])
def test_infinities_and_nan_are_where_the_plain_product_has_them(rig, dtype, seed):
    entries, numbers = problem(seed, 3, [0, np.inf, -np.inf, np.nan])
    A, X = matrix_of(entries).astype("float16"), rig.array(numbers, dtype)
    for side in (A, rig.plan(A, dtype=dtype, strategy="tiles")):
        assert_product(side @ X, entries, X)


def test_rows_that_both_engines_share_are_summed_exactly(rig, dtype, mixed):
    entries, X = mixed
    P = hybrid_plan(rig, (*entries[:3], entries[3].astype("float16")), dtype)
    assert_array_equal(as_numbers(P @ rig.array(X, dtype)), spmm(*entries, X))


def test_an_infinity_passes_through_both_engines_and_their_merge(rig, mixed):
    entries, X = mixed
    X = X.astype(np.float32)
    X[np.argsort(-np.bincount(entries[2]))[[0, 1, 500]], [0, 10, 20]] = np.inf, np.nan, -np.inf
    assert_product(hybrid_plan(rig, entries) @ rig.array(X), entries, X)


def test_a_product_from_the_left_is_that_of_the_transpose(rig, prepare):
    (shape, row, col, values), X = problem(8, 5)
    transposed = prepare(matrix_of((shape[::-1], col, row, values.astype("float32"))))
    assert_product((rig.array(X.T) @ transposed).T, (shape, row, col, values), X.astype("float32"))


@pytest.mark.parametrize("width", [130, 602])
def test_any_width_works_with_any_plan(rig, prepare, make_entries, rng, width):
    entries, X = make_entries(dtype=np.float32), rig.array(rng.normal(size=(9, width)))
    assert_product(prepare(entries.matrix()) @ X, entries, X)


@pytest.mark.parametrize("strategy", [None, "tiles"])
def test_a_hub_is_summed_exactly(rig, rng, strategy):
    """It is longer than a piece, and than a task of either engine."""
    row, col = np.append(np.ones(8300, int), [0, 3]), np.append(rng.integers(9000, size=8300), [5, 5])
    entries, X = ((5, 9000), row, col, rng.integers(-3, 4, len(row)).astype("float32")), rng.integers(-3, 4, (9000, 2))
    side = matrix_of(entries) if strategy is None else rig.plan(matrix_of(entries), strategy=strategy)
    assert_array_equal(as_numbers(side @ rig.array(X)), spmm(*entries, X))


@pytest.mark.parametrize("strategy", ["rows", "tiles"])
def test_a_half_precision_sum_does_not_stall(rig, strategy):
    P = rig.plan(ts.from_coo([0] * 4096, np.arange(4096)), strategy=strategy)
    for dtype in {"float16", "bfloat16"} & set(rig.types):
        assert as_numbers(P @ rig.array(np.ones((4096, 2)), dtype)).tolist() == [[4096] * 2]


def test_a_partial_sum_may_exceed_float16(rig, prepare):
    A = prepare(ts.from_coo([0] * 600, np.arange(600)))
    assert as_numbers(A @ rig.array([1000] * 300 + [-1000] * 299 + [-993], "float16")).tolist() == [7]


def test_float32_keeps_all_its_digits(rig, prepare):
    A = prepare(ts.from_coo([0, 1], [0, 1], np.float32([1 + 2**-20, 1])))
    assert as_numbers(A @ rig.array([1, 1 + 2**-22])).tolist() == [1 + 2**-20, 1 + 2**-22]


def test_tf32_on_request_is_close(rig, mixed, rng):
    entries, X = mixed[0], rng.normal(size=(3000, 16))
    Y = rig.plan(matrix_of(entries), strategy="hybrid", reorder=True, precision="tf32") @ rig.array(X)
    sizes = spmm(*entries[:3], abs(entries[3]), abs(X))
    assert (abs(as_numbers(Y) - spmm(*entries, X)) <= 2**-9 * sizes).all()


@pytest.mark.parametrize(
    ("row", "col", "values", "x", "expected"),
    [
        pytest.param([0, 1], [0, 1], None, [1, np.inf], [1, np.inf], id="padding never meets an infinity"),
        pytest.param([0, 1], [0, 0], [0, 1], [np.inf], [np.nan, np.inf], id="a stored zero does"),
        pytest.param([0, 0], [0, 0], [2, -1], [np.inf], [np.nan], id="duplicates keep their signs"),
        pytest.param([0, 1], [0, 1], [np.inf, 1], [2, 0], [np.inf, 0], id="an infinite value stays in its row"),
        pytest.param([0] * 3, [0] * 3, None, [2], [6], id="more entries than cells"),
        pytest.param([0] * 3, [1, 0, 1], [1, 2, 4], [10, 1], [25], id="unsorted columns"),
        pytest.param([2], [0], None, [np.nan], [0, 0, np.nan], id="empty rows"),
    ],
)
def test_known_faults(rig, prepare, row, col, values, x, expected):
    A = prepare(ts.from_coo(row, col, None if values is None else np.float32(values)))
    assert_array_equal(as_numbers(A @ rig.array(x)), expected)


@pytest.mark.parametrize(("shape", "nnz", "width"), [((2, 5), 0, 3), ((0, 5), 0, 3), ((2, 0), 0, 3), ((2, 5), 1, 0)])
def test_shapes_at_the_edges(rig, prepare, shape, nnz, width):
    Y = prepare(ts.from_coo([0] * nnz, [0] * nnz, shape=shape)) @ rig.array(np.ones((shape[1], width)))
    assert tuple(Y.shape) == (shape[0], width)
    assert not as_numbers(Y).any()


def test_strides_and_further_axes_are_followed(rig, prepare, make_entries, rng):
    entries, whole = make_entries(dtype=np.float32), rig.array(rng.normal(size=(19, 9, 16)))
    side, before = prepare(entries.matrix()), as_numbers(whole).copy()
    for X in (whole[1::2], whole[0, :, 1::3], whole[:, :, 0].T, whole.reshape(-1)[1:145].reshape(9, 16)):
        assert_product(side @ X, entries, X)
    assert_array_equal(as_numbers(whole), before)


def test_out_alpha_and_beta(rig, prepare):
    A, X = prepare(ts.from_coo([0, 0, 2], [0, 1, 1], np.float32([1, 2, 3]))), rig.array([[1, 2], [3, 4]])
    out = rig.array(np.full((3, 2), np.nan))
    assert ts.spmm(A, X, out=out) is out
    assert as_numbers(out).tolist() == [[7, 10], [0, 0], [9, 12]]
    assert as_numbers(ts.spmm(A, X, out=out, alpha=2, beta=-3)).tolist() == [[-7, -10], [0, 0], [-9, -12]]


def test_new_values_need_no_new_plan(rig, mixed):
    (shape, row, col, values), X = mixed
    P = hybrid_plan(rig, mixed[0])
    for other in (values[::-1].copy(), None):
        Q = P.with_values(None if other is None else rig.array(other))
        assert_array_equal(as_numbers(Q @ rig.array(X)), spmm(shape, row, col, other, X))


def test_a_saved_or_pickled_plan_keeps_its_split(rig, mixed, tmp_path):
    entries, X = mixed
    P = hybrid_plan(rig, entries)
    P.save(tmp_path / "plan")
    for Q in (ts.load_plan(tmp_path / "plan"), pickle.loads(pickle.dumps(P))):
        assert Q.stats == P.stats
        assert_array_equal(as_numbers(Q @ rig.array(X)), spmm(*entries, X))


def test_a_plan_for_one_device_works_on_another(rig, make_entries, rng, tmp_path):
    entries, X = make_entries(dtype=np.float32), rng.normal(size=(9, 3)).astype("float32")
    rig.plan(entries.matrix(), strategy="tiles").save(tmp_path / "plan")
    with ts.use_backend("cpu"):
        assert_product(ts.load_plan(tmp_path / "plan") @ X, entries, X)
        on_cpu = ts.plan(entries.matrix(), strategy="tiles")
    assert_product(on_cpu @ rig.array(X), entries, X)


def test_a_tuned_plan_is_right(rig, make_entries, rng):
    entries, X = make_entries(rows=40, cols=40, scattered=900, dtype=np.float32), rig.array(rng.normal(size=(40, 16)))
    P = rig.plan(entries.matrix(), strategy="hybrid", tune=True)
    assert P.stats.tuned
    assert_product(P @ X, entries, X)


@pytest.mark.rigs(where=lambda rig: rig.backend != "portable" and rig.framework != "mindspore")
def test_every_run_and_every_thread_gets_the_same_bits(rig, mixed, rng):
    P, X = hybrid_plan(rig, mixed[0]), rig.array(rng.normal(size=(3000, 16)))

    def multiply(_):
        with ts.use_backend(rig.backend):
            return as_numbers(P @ X).tobytes()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(multiply, range(3)))) == 1


@pytest.mark.rigs(where=lambda rig: rig.device != "cpu" or (rig.backend == "portable" and rig.framework != "numpy"))
def test_a_graph_of_many_batches_and_programs(rig, dtype, rng):
    A = ts.datasets.generate("reddit", scale=0.003 if rig.device == "cpu" else 0.05)
    A = A.with_values(rng.integers(-1, 2, A.nnz).astype("float32"))
    X = rng.integers(-1, 2, (A.shape[1], 300)).astype("float32")
    expected = as_numbers(rig.array(A.to_scipy() @ X, dtype))
    for side in (A, rig.plan(A, 300, dtype=dtype, strategy="hybrid")):
        assert_array_equal(as_numbers(side @ rig.array(X, dtype)), expected)


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy")
@pytest.mark.parametrize(
    ("values", "x", "expected"),
    [
        ([1e5], [2**-10], 97.625),
        ([1e-8] * 64, [1024] * 64, 64 * 1024e-8),
        ([1e5, 1e-8], [0, 1024], 1024e-8),
        ([1e34, 1e-11], [0, 60000], 6e-7),
        ([1, 1e-30], [1, np.inf], np.inf),
        ([np.inf, 1e-8], [1, 1], np.inf),
    ],
)
def test_values_are_not_rounded_to_the_range_of_a_half_operand(rig, prepare, values, x, expected):
    A = ts.from_coo([0] * len(x), np.arange(len(x)), np.float32(values))
    Y = prepare(A) @ rig.array(np.transpose([x, x]), "float16")
    np.testing.assert_allclose(as_numbers(Y), np.full((1, 2), np.float16(expected), float), rtol=2**-10)


@pytest.mark.rigs(where=lambda rig: rig.backend == "triton" and not rig.as_ascend and rig.device != "npu")
def test_tf32_rounds_to_the_nearest(rig):
    above_half = 1 + 2**-11 + 2**-13
    P = rig.plan(ts.from_coo([0, 1], [0, 1], np.float32([above_half, 1])), strategy="tiles", precision="tf32")
    Y = P @ rig.array([[1, -1], [above_half, np.finfo("float32").max]])
    assert as_numbers(Y)[:, 0].tolist() == [1 + 2**-10] * 2
    assert np.isfinite(as_numbers(Y)).all()
