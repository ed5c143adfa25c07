import gc
import logging
import shutil

import numpy as np
import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")
assert_close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def forget_graphs(monkeypatch):
    # With pytest's handlers on this logger, PyTorch would print out every graph.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, **{"fullgraph": True, "backend": "aot_eager", **options})


def assert_same_with_gradients(function, twin, inputs, leaves):
    found, expected = twin(*inputs), function(*inputs)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(Y.square().sum(), leaves) for Y in (found, expected)))


@pytest.fixture
def X(rng):
    return torch.tensor(rng.normal(size=(9, 3)), requires_grad=True)


@pytest.fixture
def values(entries):
    return torch.tensor(entries.values, requires_grad=True)


@pytest.mark.parametrize(("held", "planned"), [("pattern", False), ("numpy", True), ("torch", False), ("live", True)])
def test_products_compile_whole_whatever_the_matrix_holds(entries, X, values, held, planned):
    A = entries.holding({"pattern": None, "live": values}.get(held, entries.values)).matrix()
    A = A.to("cpu", framework="torch") if held == "torch" else A
    A = ts.plan(A, strategy="tiles") if planned else A

    def function(X):
        Y = (A @ X).tanh()
        return ts.spmm(A.T, Y[:, None], alpha=0.5)[:, 0] + (Y.T @ A).T + A.T @ Y[:, :1]

    assert_same_with_gradients(function, compiled(function), [X], [X, values] if held == "live" else [X])


@pytest.mark.parametrize("planned", [False, True])
def test_values_may_be_given_inside_the_graph(entries, X, values, planned):
    A = ts.plan(entries.matrix(), strategy="tiles") if planned else entries.matrix()

    def function(values, X):
        return A.with_values(values.sigmoid()) @ X

    assert_same_with_gradients(function, compiled(function), [values, X], [values, X])


def test_values_may_be_scaled_summed_and_normalized_inside_the_graph(entries, X, values):
    A = entries.matrix()

    def function(values, X):
        B = A.with_values(values)
        return ts.normalize(2 * B.astype(torch.float64)) @ X + B.sum(1)[:, None]

    assert_same_with_gradients(function, compiled(function), [values, X], [values, X])


def test_a_compiled_graph_sees_an_optimiser_step_through_derived_values(make_entries, X):
    entries = make_entries(9, 9)
    values = torch.nn.Parameter(torch.tensor(entries.values))
    A = entries.holding(values).matrix()
    P = ts.plan(ts.normalize(ts.add_self_loops(A + 2 * A.T)))
    twin = compiled(lambda X: P @ X)
    for _ in range(2):
        assert_same_with_gradients(lambda X: P @ X, twin, [X], [values, X])
        values.data[::2] *= 2


def test_many_matrices_of_many_sizes_share_a_few_graphs(make_entries):
    twin = compiled(lambda A, X: A @ X)
    for size in range(4, 20):  # More than PyTorch would compile one by one.
        A, X = make_entries(size + 3, size, size).matrix(), torch.ones(size, 3, dtype=torch.float64, requires_grad=True)
        assert_same_with_gradients(lambda A, X: A @ X, twin, [A, X], [X])


def test_shapes_may_be_dynamic(entries, X, values):
    def function(A, X):
        return ts.spmm(A, X, alpha=0.5)

    A, twin = entries.holding(values).matrix(), compiled(function, dynamic=True)
    for inputs in ([A, X], [A, X[:, :2]]):
        assert_same_with_gradients(function, twin, inputs, [values, X])


def test_the_matrix_may_die_before_the_backward_pass(entries, X):
    Y = compiled(lambda A, X: A @ X)(entries.matrix(), X)
    gc.collect()
    Y.sum().backward()
    assert_close(X.grad[:, 0], torch.tensor(entries.dense().sum(0)))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_out_is_written_inside_the_graph(entries, X, mode):
    A, out = entries.matrix(), torch.ones(13, 3, dtype=torch.float64)
    with mode():
        compiled(lambda X, out: ts.spmm(A, X, out=out, beta=2))(X, out)
        assert_close(out, A @ X + 2)


def test_autocast_applies_inside_the_graph(entries):
    A, X = entries.matrix(), torch.ones(9, 1, requires_grad=True)

    def function(X):
        with torch.autocast("cpu", torch.bfloat16):
            return A @ X

    assert compiled(function)(X).dtype == torch.bfloat16
    assert_same_with_gradients(function, compiled(function), [X], [X])


def test_a_matrix_may_be_built_and_planned_between_graphs(X):
    def function(edges, X):
        A = ts.normalize(ts.add_self_loops(ts.from_edge_index(edges, num_nodes=9)))
        return ts.plan(A) @ X.sin() + ts.normalize(ts.from_coo([0, 8], [8, 0], np.ones(2))) @ X

    twin = compiled(function, fullgraph=False)
    for edges in ([[0, 1], [2, 3]], [[4, 4, 8], [0, 1, 2]]):
        assert_same_with_gradients(function, twin, [torch.tensor(edges), X], [X])


@pytest.mark.parametrize("shape", [(9,), (9, 9)])
def test_where_x_would_fit_on_either_side_the_sides_are_not_confused(make_entries, rng, shape):
    A, X = make_entries(9, 9).matrix(), torch.tensor(rng.normal(size=shape))
    assert_close(compiled(lambda X: (A @ X, X @ A))(X), (A @ X, X @ A))
    assert_close(compiled(lambda X: ts.spmm(A, X))(X), A @ X)


@pytest.mark.parametrize("planned", [False, True])
def test_an_x_that_fits_only_on_the_other_side_is_refused_as_in_eager_mode(planned):
    A = ts.from_coo([0, 1], [0, 2])
    A = ts.plan(A) if planned else A
    with pytest.raises(ValueError, match=r"X must have shape \(..., 2\) to precede"):
        compiled(lambda X: X @ A, fullgraph=False)(torch.ones(3, 4))
    with pytest.raises(ValueError, match=r"X must have shape \(3, ...\) to follow"):
        compiled(lambda X: A @ X, fullgraph=False)(torch.ones(4, 2))


def test_a_compiler_whose_sides_cannot_be_told_ends_the_graph(make_entries, rng, monkeypatch):
    monkeypatch.setattr("tilesparse.frameworks.torch.private._SWAPPED", "renamed")
    A, X = make_entries(9, 9).matrix(), torch.tensor(rng.normal(size=(9, 9)))
    assert_close(compiled(lambda X: (A @ X, X @ A), fullgraph=False)(X), (A @ X, X @ A))


@pytest.mark.parametrize("held", ["pattern", "numpy", "live"])
@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_other_reductions_compile_whole(entries, X, values, held, reduce):
    A = entries.holding({"pattern": None, "live": values}.get(held, entries.values)).matrix()

    def function(X):
        return ts.spmm(A, X, reduce=reduce)

    assert_same_with_gradients(function, compiled(function), [X], [X, values] if held == "live" else [X])


def test_lazy_operators_multiply_inside_a_graph(make_entries, X):
    P = ts.plan(make_entries(9, 9).matrix())
    L = P @ P.T - 2 * P
    assert_same_with_gradients(lambda X: L @ X, compiled(lambda X: L @ X), [X], [X])
    assert_same_with_gradients(lambda X: (P + P) @ X, compiled(lambda X: (P + P) @ X, fullgraph=False), [X], [X])


def test_arrays_and_learnt_factors_may_be_used_between_graphs(entries, X):
    A, array = entries.matrix(), np.ones((9, 3))

    def function(X):
        return (X.sum() * A) @ X + torch.from_numpy(A @ array + A.sum(1)[:, None])

    assert_same_with_gradients(function, compiled(function, fullgraph=False), [X], [X])


def test_a_matrix_made_in_inference_mode_can_be_trained_with(entries, X):
    with torch.inference_mode():
        A = entries.matrix()
    assert_same_with_gradients(lambda X: A @ X, compiled(lambda X: A @ X), [X], [X])


def test_a_wrong_shape_is_refused_while_compiling(entries):
    A = entries.matrix()
    with pytest.raises(ValueError, match=r"X must have shape \(9, ...\)"):
        compiled(lambda X: A @ X, fullgraph=False)(torch.ones(4, 3))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
def test_the_older_tracer_does_not_take_a_product_for_a_constant(entries, X):
    A = entries.matrix()
    assert_close(torch.jit.trace(lambda X: A @ X, X.detach())(2 * X), A @ (2 * X))


def test_the_first_tensor_of_a_process_may_arrive_inside_a_graph(fresh_python):
    script = """
        import tilesparse as ts, torch
        A = ts.from_coo([0], [1], [2.0])
        print(torch.compile(lambda X: A @ X, fullgraph=True, backend="aot_eager")(torch.ones(2)).tolist())
    """
    assert fresh_python(script) == "[2.0]"


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_inductor_compiles_the_forward_and_the_backward_pass(entries, X, values):
    P = ts.plan(entries.holding(values).matrix(), strategy="tiles")

    def function(X):
        return (P @ X).tanh()

    assert_same_with_gradients(function, compiled(function, backend="inductor"), [X], [values, X])
