"""Gradients, parameters, mixed precision and the compiler under MindSpore."""

import pickle
import subprocess
import sys
import textwrap
import typing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import as_numbers

import tilesparse as ts

pytestmark = pytest.mark.mindspore


@pytest.fixture(params=["cpu", "portable"])
def backend(request):
    with ts.use_backend(request.param):
        yield


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A compilation that fails leaves a report in the working folder."""
    monkeypatch.chdir(tmp_path)


DERIVED = {
    "normalize": lambda A, X: ts.normalize(A) @ X,
    "normalize by row": lambda A, X: ts.normalize(A, "row") @ X,
    "gcn_norm": lambda A, X: ts.gcn_norm(A, improved=True) @ X,
    "maximum": lambda A, X: ts.spmm(A, X, reduce="max"),
    "self-loops": lambda A, X: ts.add_self_loops(A) @ X,
    "sum of matrices": lambda A, X: (A - 0.1 * A.T + A.with_values(None)) @ X,
    "from the left": lambda A, X: X.T @ A,
    "plan": lambda A, X: ts.spmm(ts.plan(A, strategy="tiles"), X, alpha=0.3),
    "sums": lambda A, X: A.sum(0) * A.sum(1) + A.sum(),
    "diagonal": lambda A, X: A.diagonal(1),
    "dense": lambda A, X: A.to_dense(),
    "values": lambda A, X: (A / 3).values,
}


@pytest.mark.parametrize("function", DERIVED.values(), ids=DERIVED)
def test_gradients_match_finite_differences(ms, backend, make_entries, rng, function):
    entries, X = make_entries(6, 6, 8), rng.normal(size=(6, 2))

    def loss(values, operand):
        return (function(ts.from_coo(entries.row, entries.col, values, shape=(6, 6)), operand) ** 2).sum()

    steps = 1e-6 * np.eye(len(entries.row))
    expected = [(loss(entries.values + step, X) - loss(entries.values - step, X)) / 2e-6 for step in steps]
    weight = ms.Parameter(entries.values)
    (for_parameter,) = ms.grad(lambda: loss(weight, ms.Tensor(X)), None, [weight])()
    for found in (for_parameter, ms.grad(loss)(ms.Tensor(entries.values), ms.Tensor(X))):
        assert_allclose(as_numbers(found), expected, rtol=1e-5, atol=1e-6)


def test_gradients_pass_through_sparse_tensors(ms):
    cells, X = ms.Tensor([[0, 1], [0, 0], [0, 1]]), ms.Tensor([10.0, 1.0])

    def there_and_back(values):
        return ts.spmm(ts.asmatrix(ms.COOTensor(cells, values, (2, 2))).to_mindspore(), X)

    assert as_numbers(ms.grad(there_and_back)(ms.Tensor([1.0, 2.0, 4.0]))).tolist() == [1, 10, 1]


def test_a_plan_and_what_is_derived_see_an_optimisers_step(ms, backend):
    weight, X = ms.Parameter(ms.Tensor([1.0, 3.0]), "weight"), ms.Tensor([1.0, 2.0])
    A = ts.from_coo([0, 0], [0, 1], weight)
    P, doubled, optimiser = ts.plan(A, strategy="tiles"), 2 * A, ms.nn.SGD([weight], learning_rate=0.5)
    assert A.values is weight
    for expected in (7, 4.5, 2):
        loss, gradients = ms.value_and_grad(lambda: (P @ X).sum(), None, [weight])()
        assert (loss.item(), (doubled @ X).item(), (A @ np.array([1, 2])).item()) == (expected, 2 * expected, expected)
        optimiser(gradients)


def test_a_frozen_parameter_is_held_by_reference_too(ms):
    weight = ms.Parameter(ms.common.initializer.initializer("ones", [1]), requires_grad=False)
    A = ts.from_coo([0], [0], weight)
    weight.set_data(ms.Tensor([5.0]))
    assert (A @ ms.Tensor([2.0])).item() == 10


def test_a_learnt_factor_gets_its_gradient(ms):
    factor, X = ms.Parameter(ms.Tensor(2.0)), ms.Tensor([1.0, 2.0])
    A = ts.from_coo([0, 0], [0, 1], np.float32([3, 4])) * factor
    assert ms.grad(lambda: A @ X, None, [factor])()[0].item() == 11


def test_a_pickled_model_ties_its_matrix_to_the_copied_parameter(ms):
    weight = ms.Parameter(ms.Tensor([1.0]), "weight")
    copied, P = pickle.loads(pickle.dumps((weight, ts.plan(ts.from_coo([0], [0], weight)))))
    copied.set_data(ms.Tensor([4.0]))
    assert (P @ ms.Tensor([2.0])).item() == 8


def test_a_tensor_that_is_not_being_differentiated_stays_a_constant(ms):
    constant, made = ms.Tensor([3.0]), []

    def function(x):
        made.append(ts.from_coo([0], [0], constant))
        return ts.spmm(made[0], x, alpha=ms.Tensor(2.0))

    assert ms.grad(function)(ms.Tensor([1.0])).item() == 6
    constant[0] = 9
    assert made[0].values.item() == 3


def refusing(error, message, function):
    """The error is caught inside `grad`, since MindSpore would go on recording after it."""

    def caught(x):
        with pytest.raises(error, match=message):
            function(x)
        return x * x

    return caught


def test_a_second_derivative_is_refused_where_it_passes_through_a_matrix(ms):
    A, x, constant = ts.from_coo([0], [0]), ms.Tensor([1.0]), ms.Tensor([2.0])
    for name, function in (("X", A.__matmul__), ("values", A.with_values)):
        ms.grad(ms.grad(refusing(ValueError, f"{name} can be differentiated only once", function)))(x)
    assert ms.grad(ms.grad(lambda x: (A @ constant) * x * x))(x).item() == 4


def test_what_would_lose_a_gradient_is_refused(ms):
    A = ts.from_coo([0], [0])
    cases = [
        (ValueError, "out cannot be used while a gradient", lambda v: ts.spmm(A, v, out=ms.Tensor([0.0]))),
        (TypeError, "alpha must be a number", lambda v: ts.spmm(A, v, alpha=v[0])),
        (TypeError, "must be real to scale values that require gradients", lambda v: (A.with_values(v) * 1j).values),
        (TypeError, "values that require gradients must be", lambda v: A.with_values(v).astype(ms.int32).values),
    ]
    for error, message, function in cases:
        assert ms.grad(refusing(error, message, function))(ms.Tensor([1.0])).item() == 2


@pytest.mark.parametrize("kind", ["to_float", "amp"])
@pytest.mark.parametrize("strategy", ["rows", "tiles"])
def test_mixed_precision_leaves_the_sums_alone(ms, backend, kind, strategy):
    P = ts.plan(ts.from_coo([0] * 600, np.arange(600), np.float32([1001] * 300 + [-1001] * 300)), strategy=strategy)

    class Layer(ms.nn.Cell):
        def construct(self, x):
            return P @ x, ms.ops.matmul(x.T, x)

    layer = Layer().to_float(ms.float16) if kind == "to_float" else ms.amp.auto_mixed_precision(Layer(), "auto")
    sparse, dense = layer(ms.Tensor(np.float32([[3]] * 599 + [[2]])))
    assert (sparse.item(), dense.item()) == (1001, np.float16(599 * 9 + 4))


@pytest.mark.parametrize("mode", ["ast", "bytecode"])
def test_jit_refuses_what_it_would_take_for_a_constant(ms, elsewhere, mode):
    A, x = ts.from_coo([0], [0]), ms.Tensor([2.0])
    learnt = 2 * A.with_values(ms.Parameter(ms.Tensor([1.0])))

    def product(x):
        return ts.spmm(A, x)

    def weighted(x):
        return A.with_values(x).sum()

    def derived(x):
        return learnt.values * x

    def left_to_python(x):  # The compiler does not look inside a call of another library's function.
        return typing.cast(object, ts.spmm(A, x))

    for function in (product, weighted, derived, left_to_python):
        with pytest.raises(TypeError, match="tilesparse runs in PyNative mode only"):
            ms.jit(function, capture_mode=mode)(x)
    assert product(x).item() == 2


def test_a_trace_is_refused_too(ms, elsewhere):
    """In a process of its own, since MindSpore does not recover from any error in a trace."""
    script = """
        import mindspore
        import tilesparse as ts

        A = ts.from_coo([0], [0])

        @mindspore.jit(capture_mode="trace")
        def product(x):
            return A @ x

        product(mindspore.Tensor([2.0]))
    """
    Path("traced.py").write_text(textwrap.dedent(script))
    done = subprocess.run([sys.executable, "traced.py"], capture_output=True, text=True, timeout=120)
    assert "TypeError: tilesparse runs in PyNative mode only" in done.stderr


def test_jit_refuses_the_operator_in_its_own_words(ms, elsewhere):
    A = ts.from_coo([0], [0])

    def product(x):
        return A @ x

    with pytest.raises(TypeError, match="External"):
        ms.jit(product)(ms.Tensor([2.0]))


def test_compiled_layers_may_stand_around_a_product(ms, elsewhere):
    A = ts.from_coo([0], [0], np.float32([3]))

    @ms.jit
    def square(x):
        return x * x

    loss, gradient = ms.value_and_grad(lambda x: square(A @ square(x)))(ms.Tensor([2.0]))
    assert (loss.item(), gradient.item()) == (144, 288)
