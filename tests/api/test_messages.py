"""What the message-passing operators accept and refuse. Their answers are held in `tests/conformance`."""

import tracemalloc

import numpy as np
import pytest
import reference_messages as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from operators import OPERATORS, A
from scipy.stats import chi2_contingency

import tilesparse as ts
from tilesparse import ops_gnn


def ones(*shape):
    return np.ones(shape, np.float32)


def attend(query=(4, 2, 3), key=(5, 2, 3), value=(5, 2, 3), **options):
    return ts.attention(A, ones(*query), ones(*key), ones(*value), **options)


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: ts.aggregate(A), ValueError, "needs X, E or both"),
        (lambda: ts.aggregate(A, ones(4)), ValueError, r"X must have shape \(5, ...\), a row for each column.*\(4,\)"),
        (lambda: ts.aggregate(A, ones(5), ones(1)), ValueError, r"E must have shape \(7, ...\).*got \(1,\)"),
        (lambda: ts.aggregate(A, 3.0), ValueError, r"X must have shape.*got \(\)"),
        (
            lambda: ts.aggregate(A, ones(5, 2, 3), ones(7, 2)),
            ValueError,
            r"broadcast, got X of shape \(5, 2, 3\) and E",
        ),
        (lambda: ts.aggregate(A, ones(5), op="dot"), ValueError, "op must be one of.*got 'dot'"),
        (lambda: ts.aggregate(A, ones(5), reduce="amax"), ValueError, "reduce must be one of.*got 'amax'"),
        (lambda: ts.aggregate(A, ones(5) * 1j), TypeError, "X must be one of.*complex64"),
        (lambda: ts.aggregate(A, np.broadcast_to(1.0, (5, 10**12))), ValueError, "cannot fit"),
        (lambda: ts.sddmm(A, ones(4, 10**6, 1), ones(5, 1, 10**6), op="add"), ValueError, "cannot fit"),
        (lambda: ts.sddmm(A, ones(5), ones(5)), ValueError, r"X must have shape \(4, ...\), a row for each row"),
        (lambda: ts.sddmm(A, ones(4, 2), ones(5, 3)), ValueError, "must broadcast"),
        (lambda: ts.sddmm(A, ones(4), None), TypeError, "Y must be an array, got None"),
        (lambda: ts.edge_softmax(A, ones(6)), ValueError, r"scores must have shape \(7, ...\)"),
        (lambda: ts.edge_softmax(A, ones(7), over="dst"), ValueError, "over must be one of"),
        (lambda: attend(query=(4, 2)), ValueError, r"query must have shape \(4, heads, d\) for score='dot'"),
        (lambda: attend(score="additive"), ValueError, r"query must have shape \(4, heads\) for score='additive'"),
        (lambda: attend(value=(4, 2, 3)), ValueError, r"value must have shape \(5, ...\)"),
        (lambda: attend(value=(5, 3, 3)), ValueError, r"must broadcast.*value of shape \(5, 3, 3\)"),
        (lambda: attend(key=(5, 2, 4)), ValueError, r"must broadcast.*key of shape \(5, 2, 4\)"),
        (lambda: attend((4, 2, 0), (5, 2, 0)), ValueError, "at least one number in each head"),
        (lambda: attend(bias=ones(7, 2, 1)), ValueError, r"bias must have shape \(7, heads\)"),
        (lambda: attend(dropout=1.5), ValueError, "dropout must be from 0 to 1, got 1.5"),
        (lambda: attend(scale=np.nan), ValueError, "scale must be a finite real number"),
        (lambda: attend((4, 2), (5, 2), score="additive", scale=2), ValueError, "scale is for score='dot'"),
        (lambda: attend(seed=-1), ValueError, "seed must be from 0"),
        (lambda: attend(seed=0.5), TypeError, "seed must be an integer"),
        (lambda: ts.segment_reduce(ones(3), []), ValueError, "indptr must have 1 items"),
        (lambda: ts.segment_reduce(ones(3), [0, 2]), ValueError, "indptr must end with 3"),
        (lambda: ts.segment_reduce(ones(3), [0.0, 3.0]), TypeError, "indptr must hold integers"),
        (lambda: ts.segment_reduce(ones(3), [[0, 3]]), ValueError, "indptr must be 1-D"),
        (lambda: ts.segment_reduce(1.0, [0]), ValueError, "values must have an axis"),
        (lambda: ts.segment_mm(ones(3, 2), ones(2, 2, 2), [0, 3]), ValueError, "indptr must have 3 items"),
        (lambda: ts.gather_mm(ones(3, 2), ones(2, 2, 2), [0, 1]), ValueError, "index must have 3 items"),
        (lambda: ts.gather_mm(ones(1, 2), ones(2, 3, 2), [0]), ValueError, r"got \(1, 2\) and \(2, 3, 2\)"),
        (lambda: ts.gather_mm(ones(1, 2), ones(2, 2, 2), [2**32]), ValueError, "out of range"),
        (lambda: ops_gnn.add_sample(ones(2), ones(1)), ValueError, r"src2 must have shape \(2,\)"),
        (lambda: ops_gnn.add_sample(ones(2), np.ones(2)), TypeError, "src2 must be float32"),
        (lambda: ops_gnn.segment_max_csr(ones(2, 3), [[0, 4], [0, 1]]), ValueError, r"indptr\[0, 1\] is 4"),
        (lambda: ops_gnn.segment_max_csr(ones(3), [0, 2, 1]), ValueError, r"indptr\[2\] is 1"),
        (lambda: ops_gnn.segment_max_csr(ones(2, 3), [[0, 1]] * 3), ValueError, "broadcast to src's"),
        (lambda: ops_gnn.segment_max_csr(ones(3), [0, 3], ones(2)), ValueError, "optional_out must have the result's"),
    ],
)
def test_bad_input_is_refused_by_name(use, error, message):
    with pytest.raises(error, match=message):
        use()


@settings(max_examples=150)
@given(
    shapes=mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=3),
    op=st.sampled_from(["add", "sub", "mul", "div"]),
    reduce=st.sampled_from(["sum", "mean", "max", "min"]),
    seed=st.integers(0, 99),
)
def test_any_shapes_that_broadcast(make_entries, shapes, op, reduce, seed):
    """Broadcasting is settled above the back ends, so this takes the one that has nothing to compile."""
    entries, rng, (left, right) = make_entries(seed=seed), np.random.default_rng(seed), shapes.input_shapes
    X, E, Y = rng.normal(size=(9, *left)), rng.normal(size=(63, *right)), rng.normal(size=(13, *right))
    with ts.use_backend("portable"):
        found = ts.aggregate(entries.matrix(), X, E, op=op, reduce=reduce)
        reference.assert_close(found, reference.aggregate(entries, X, E, op=op, reduce=reduce), "float64")
        assert found.flags.c_contiguous
        for each in (op, "dot"):
            reference.assert_close(
                ts.sddmm(entries.matrix(), Y, X, op=each), reference.sddmm(entries, Y, X, op=each), "float64"
            )


@pytest.mark.parametrize("name", OPERATORS)
def test_operands_may_be_reversed_and_read_only_and_are_left_alone(name, rng):
    function, shapes = OPERATORS[name]
    arrays = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    views = [np.flip(np.flip(array).copy()) for array in arrays]
    for view in views:
        view.setflags(write=False)
    np.testing.assert_array_equal(function(*views), function(*arrays))
    assert all(np.array_equal(*pair) and pair[1].flags.writeable for pair in zip(views, arrays, strict=True))


def test_numpy_types_promote_and_a_foreign_matrix_keeps_its_entry_order():
    coo = ts.from_coo([1, 0], [0, 1]).to_scipy().tocoo()
    assert ts.aggregate(coo, ones(2), np.array([2.0, 3.0])).dtype == np.float64
    assert ts.aggregate(coo, [5, 7], [2, 3]).tolist() == [14.0, 15.0]


def test_booleans_and_the_largest_unsigned_integers_are_reduced():
    huge = np.array([2**63, 1, 2**64 - 1], np.uint64)
    assert ts.segment_reduce(huge, [0, 2, 2, 3], reduce="max").tolist() == [2**63, 0, 2**64 - 1]
    assert ts.segment_reduce(huge, [0, 2, 2, 3], reduce="min").tolist() == [1, 0, 2**64 - 1]
    assert ts.segment_reduce([True, True, False], [0, 3]).tolist() == [2]


def test_dropout_is_fair_and_independent_between_entries_heads_and_seeds():
    count, zeros = 40_000, np.zeros((1, 2, 3), np.float32)
    one_row = ts.from_coo([0] * count, [0] * count)
    first, second = (
        ts.attention(one_row, zeros, zeros, zeros, dropout=0.3, seed=seed, return_weights=True).weights * count
        for seed in (0, 1)
    )
    np.testing.assert_allclose(np.unique(first), [0, 1 / 0.7], rtol=1e-5)
    assert abs((first == 0).mean() - 0.3) < 0.005
    for left, right in [(first[:, 0], first[:, 1]), (first[1:], first[:-1]), (first, second), (first[1:], second[:-1])]:
        assert chi2_contingency(np.bincount((2 * (left > 0) + (right > 0)).ravel()).reshape(2, 2)).pvalue > 0.001


@pytest.mark.slow
def test_no_array_of_entries_times_width_is_made(rng):
    torch = pytest.importorskip("torch")
    from tilesparse.cli.harness.torch_memory import peak_bytes

    many = ts.from_coo(*rng.integers(0, 20, (2, 400_000)))
    X, E = torch.ones(20, 2, 64, requires_grad=True), torch.ones(many.nnz, 2, 1, requires_grad=True)

    def step():
        results = ts.aggregate(many, X, E), ts.aggregate(many, X, E, reduce="max"), ts.sddmm(many, X, X)
        sum(result.sum() for result in (*results, ts.attention(many, X, X, X))).backward()

    for backend in ("cpu", "portable"):
        with ts.use_backend(backend):
            peak_bytes(step, "cpu")  # This compiles and imports.
            ts.release_memory()
            tracemalloc.start()
            in_torch, in_numpy = peak_bytes(step, "cpu"), tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert E.nbytes < in_torch + in_numpy < many.nnz * X[0].nbytes / 4
