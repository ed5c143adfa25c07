"""Python's operators on matrices and plans give SciPy's answer, in the operand's framework, or raise."""

import operator
import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import tilesparse as ts

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
RELATIONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
# The duplicates at (0, 1) cancel, and (1, 1) is a stored zero.
A = ts.from_coo([0, 0, 1, 1, 0], [1, 1, 0, 1, 2], [2.0, -2.0, 3.0, 0.0, -1.0])
B = ts.from_coo([1, 0, 1], [0, 2, 2], [3.0, 5.0, 1.0])
DENSE_A, DENSE_B = np.array([[0, 0, -1.0], [3, 0, 0]]), np.array([[0, 0, 5.0], [3, 0, 1]])
each_form = pytest.mark.parametrize("form", [ts.asmatrix, ts.plan])


@each_form
@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("other", [0, 3, -0.5, np.float32(3), np.nan, B, B.to_scipy(), "plan"], ids=repr)
def test_a_comparison_is_a_matrix_of_the_cells_where_it_holds(form, relation, other):
    other = ts.plan(B) if isinstance(other, str) else other
    found, expected = relation(form(A), other), relation(DENSE_A, DENSE_B if hasattr(other, "nnz") else other)
    assert (type(found), found.dtype, found.nnz) == (ts.SparseMatrix, bool, expected.sum())
    assert_array_equal(found.to_dense(), expected)


@each_form
@pytest.mark.parametrize("relation", RELATIONS)
def test_a_number_or_a_dense_array_may_stand_on_either_side(form, relation):
    assert_array_equal(relation(3, form(A)).to_dense(), relation(3, DENSE_A))
    assert_array_equal(relation(form(A), DENSE_B), relation(DENSE_A, DENSE_B), strict=True)
    assert_array_equal(relation(DENSE_B, form(A)), relation(DENSE_B, DENSE_A), strict=True)


@each_form
def test_a_comparison_stays_in_its_framework(form):
    torch = pytest.importorskip("torch")
    dense = torch.tensor(DENSE_B)
    assert torch.equal(dense > form(A), dense > torch.tensor(DENSE_A))
    assert torch.equal(form(A) == dense, dense == torch.tensor(DENSE_A))
    found = form(A.to("cpu", framework="torch")) != 0
    assert torch.equal(found.values, torch.tensor([True, True]))
    assert torch.equal(found.coo().col, torch.tensor([2, 0]))


def test_a_comparison_that_holds_nearly_everywhere_is_refused_if_it_cannot_fit():
    huge = ts.from_coo([0], [0], shape=(10**6, 10**6))
    assert (huge != 0).nnz == 1
    with pytest.raises(MemoryError, match="holds in empty cells"):
        _ = huge == 0


@each_form
def test_only_a_single_cell_has_a_truth_value_and_identity_still_hashes(form):
    one, zero, M = form(ts.from_coo([0], [0])), form(ts.from_coo([0, 0], [0, 0], [1.0, -1.0])), form(A)
    assert (bool(one), bool(zero), {M: 1}[M], M in [None, M]) == (True, False, 1, True)
    with pytest.raises(ValueError, match="has no truth value"):
        bool(M)


@each_form
@pytest.mark.parametrize("operation", [len, float, operator.invert, np.abs, np.sum])
def test_what_is_not_offered_raises(form, operation):
    if operation is np.sum and form is ts.asmatrix:
        operation = np.square
    with pytest.raises(TypeError):
        operation(form(A))


@each_form
@pytest.mark.parametrize("name", ["add", "sub", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor"])
@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_arithmetic_with_a_dense_array_raises_on_either_side(form, name, framework):
    M, dense = form(ts.from_coo([0, 1], [1, 0], [2.0, 3.0])), pytest.importorskip(framework).ones((2, 2))
    for operands in [(M, dense), (dense, M)]:
        with pytest.raises(TypeError):
            getattr(operator, name)(*operands)


COMBINATIONS = {
    "sum": lambda P, Q: P + Q,
    "difference": lambda P, Q: P - Q.T,
    "product": lambda P, Q: P @ Q,
    "nested": lambda P, Q: -((2 * (P + Q)).T @ (P - Q / 4)) / 2,
    "power": lambda P, Q: P**3 + (P @ Q) ** 0 if isinstance(P, ts.Plan) else P @ P @ P + np.eye(9),
}


@pytest.fixture
def pair(make_entries):
    return [make_entries(9, 9, seed=seed) for seed in (0, 1)]


@pytest.mark.parametrize("name", COMBINATIONS)
def test_plans_combine_into_an_operator_for_scipy(pair, rng, name):
    combined, X = COMBINATIONS[name](*(ts.plan(each.matrix()) for each in pair)), rng.normal(size=(9, 3))
    expected = COMBINATIONS[name](*(each.dense() for each in pair))
    assert isinstance(combined, scipy.sparse.linalg.LinearOperator)
    assert_allclose(combined @ X, expected @ X)
    assert_allclose(X.T @ combined, X.T @ expected)
    assert_allclose(combined.rmatvec(X[:, 0]), expected.T @ X[:, 0])
    assert_allclose(pickle.loads(pickle.dumps(combined))(X[:, 0]), expected @ X[:, 0])


@pytest.mark.parametrize("name", ["sum", "difference", "product", "nested"])
def test_combined_plans_keep_a_tensor_and_every_gradient(pair, rng, name):
    torch = pytest.importorskip("torch")
    X, *values = (
        torch.tensor(each, requires_grad=True) for each in (rng.normal(size=(9, 3)), *(e.values for e in pair))
    )
    factor = torch.tensor(1.5, dtype=X.dtype, requires_grad=True)
    matrices = [each.holding(own).matrix() for each, own in zip(pair, values, strict=True)]

    def outcome(form):
        combined = COMBINATIONS[name](*map(form, matrices)) * factor
        Y = combined @ X + (X.T @ combined).T
        return Y, torch.autograd.grad(Y.square().sum(), [X, factor, *values])

    torch.testing.assert_close(outcome(ts.plan), outcome(ts.SparseMatrix.to_dense))


def test_combined_plans_round_a_half_type_once():
    torch = pytest.importorskip("torch")
    P = ts.plan(ts.from_coo([0] * 257, range(257)))
    difference = P - ts.plan(ts.from_coo([0] * 256, range(256), shape=(1, 257)))
    assert (difference @ torch.ones(257, dtype=torch.bfloat16)).tolist() == [1]
    with torch.autocast("cpu", torch.bfloat16):
        found = difference @ torch.ones(257)
    assert (found.dtype, found.tolist()) == (torch.bfloat16, [1])


def test_complex_and_unsigned_operands_meet_combined_plans():
    P = ts.plan(ts.from_coo([0, 1], [1, 1], [1 + 2j, 3j]))
    dense, x = P.matrix.to_dense(), np.array([1, 2j])
    assert_allclose(P.H @ x, dense.conj().T @ x)
    assert_allclose((2j * (P @ P + P)).H @ x, (2j * (dense @ dense + dense)).conj().T @ x)
    pattern = ts.plan(ts.from_coo([0], [0]))
    assert (-(pattern + pattern) @ np.uint8([200])).tolist() == [-400]


def test_what_a_tensor_cannot_pass_through_raises():
    torch = pytest.importorskip("torch")
    P, foreign = ts.plan(ts.from_coo([0, 1], [1, 0])), scipy.sparse.linalg.aslinearoperator(np.eye(2))
    assert ((P + foreign) @ np.array([1.0, 2.0])).tolist() == [3, 3]
    for combined in (P + foreign, P @ foreign, 1j * (P + P), (1j * P).H):
        with pytest.raises(TypeError, match="NumPy array"):
            combined @ torch.ones(2)
    for operation in (bool, lambda combined: combined != 0):
        with pytest.raises(TypeError, match="no cells to compare"):
            operation(P + P)


@each_form
@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.matmul, operator.ne, ts.spgemm])
def test_matrices_with_other_labels_do_not_meet_by_position(form, operation):
    M = ts.from_coo([0], [1], shape=(2, 2))
    with pytest.raises(ValueError, match="node 0 is 'x' in one and 'y' in the other"):
        operation(form(M.with_labels(["x", "y"])), form(M.with_labels(["y", "x"])))


def test_labels_follow_the_nodes():
    bare = ts.from_coo([0, 2], [1, 0], shape=(3, 3))
    M, twin = bare.with_labels(["x", "y", "z"]), bare.with_labels(np.array(["x", "y", "z"]))
    for result in (M + twin, bare + M, M - bare, M @ twin, M != 0, ts.gcn_norm(M)):
        assert result.labels.tolist() == ["x", "y", "z"]
    assert ts.submatrix(M, [2, 0], np.array([2, 0])).matrix.labels.tolist() == ["z", "x"]
    assert ts.submatrix(M, slice(1, 3), slice(1, 3)).matrix.labels.tolist() == ["y", "z"]
    assert ts.block_diag([M, bare.with_labels([7, 8, 9])]).labels.tolist() == ["x", "y", "z", 7, 8, 9]
    assert [each.labels for each in (M @ bare, ts.submatrix(M, [0, 1], [1, 0]).matrix)] == [None, None]


@pytest.mark.parametrize("form", [ts.asmatrix, ts.plan, lambda A: ts.plan(A) + ts.plan(A)])
def test_numpy_takes_no_operator_for_a_number(form):
    for call in (np.asarray, np.transpose, lambda A: np.dot(A, np.ones(3)), lambda A: np.dot(np.ones(2), A)):
        with pytest.raises(TypeError, match="is not a NumPy array"):
            call(form(A))


def test_combined_plans_refuse_a_tensor_of_integers():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="X must be one of"):
        (ts.plan(A @ A.T) ** 0 / 2) @ torch.ones(2, dtype=torch.int64)
