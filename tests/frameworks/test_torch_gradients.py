import copy
import pickle
import weakref

import numpy as np
import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning", "ignore:.*torch.jit.script")
assert_close = torch.testing.assert_close


@pytest.fixture(params=["unplanned", "rows", "tiles"])
def prepare(request):
    return lambda A: A if request.param == "unplanned" else ts.plan(A, strategy=request.param, reorder=True)


def leaf(array, dtype=torch.float64):
    return torch.tensor(array, dtype=dtype, requires_grad=True)


def dense_of(entries, values):
    cells = (torch.tensor(entries.row), torch.tensor(entries.col))
    return torch.zeros(entries.shape, dtype=values.dtype).index_put(cells, values, accumulate=True)


@pytest.mark.parametrize(
    ("shape", "product"),
    [
        ((4, 3), lambda A, X: A @ X),
        ((4,), lambda A, X: A @ X),
        ((3, 6), lambda A, X: X @ A),
        ((6, 1, 3), lambda A, X: ts.spmm(A.T, X, alpha=-2)),
    ],
)
def test_first_and_second_derivatives_match_finite_differences(make_entries, rng, prepare, shape, product):
    entries = make_entries(6, 4, 3)
    A, inputs = prepare(entries.matrix()), (leaf(entries.values), leaf(rng.normal(size=shape)))

    def function(values, X):
        return product(A.with_values(values), X)

    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)
    assert torch.autograd.gradcheck(lambda X: product(A, X), inputs[1:], check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda values: function(values, inputs[1].detach()), inputs[:1], fast_mode=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda A: ts.normalize(A).values,
        lambda A: ts.normalize(A, "row").values,
        lambda A: ts.normalize(A.T, "col").values,
        lambda A: ts.add_self_loops(A).to_dense(),
        lambda A: (A / 2 - 3 * A.T + A.with_values(None)).values,
        lambda A: (A.sum() * A).values,
        lambda A: torch.cat([A.sum(0), A.sum(1), A.diagonal(), A.diagonal(1)]),
    ],
)
def test_whatever_is_made_of_the_values_is_twice_differentiable(make_entries, function):
    entries = make_entries(5, 5, 3)
    A, values = entries.matrix(), leaf(entries.values)
    assert torch.autograd.gradcheck(lambda values: function(A.with_values(values)), values)
    assert torch.autograd.gradgradcheck(lambda values: function(A.with_values(values)), values, fast_mode=True)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_gradients_pass_through_sparse_tensors_both_ways(layout):
    dense, values = leaf([[0.0, 2], [3, 0]]), leaf([1.0, 2])
    ts.spmm(dense.to_sparse(layout=layout), torch.tensor([5.0, 7]).double()).sum().backward()
    ts.from_coo([0, 0], [1, 1], values).to_torch().to_dense().square().sum().backward()
    assert (dense.grad.tolist(), values.grad.tolist()) == ([[0, 7], [5, 0]], [6, 6])


@pytest.mark.parametrize(
    ("of_values", "of_x"),
    [(torch.float32,) * 2, (torch.float16,) * 2, (torch.float32, torch.bfloat16), (torch.float64, torch.float32)],
)
def test_each_gradient_has_the_type_of_its_operand(entries, rng, of_values, of_x):
    values, X = leaf(entries.values, of_values), leaf(rng.normal(size=(9, 41)), of_x)
    upstream = torch.tensor(rng.normal(size=(13, 41))).to(of_x)
    found = torch.autograd.grad(entries.holding(values).matrix() @ X, (values, X), upstream)
    expected = torch.autograd.grad(dense_of(entries, values.double()) @ X.double(), (values, X), upstream.double())
    for gradient, wanted in zip(found, expected, strict=True):
        assert_close(gradient, wanted, rtol=max(torch.finfo(wanted.dtype).eps, 1e-4), atol=1e-4)


def test_the_gradients_of_a_hub_are_right(rng, prepare):
    col, X = rng.integers(50, size=9000), leaf(rng.normal(size=(50, 3)))
    values = leaf(rng.normal(size=9000))
    (prepare(ts.from_coo(np.full(9000, 2), col, values)) @ X).sum().backward()
    assert_close(values.grad, X.sum(1)[col])
    assert_close(X.grad[:, 0], torch.tensor(np.bincount(col, values.detach().numpy())))


@pytest.mark.parametrize(("shape", "nnz", "width"), [((2, 2), 0, 3), ((0, 2), 0, 3), ((2, 0), 0, 3), ((2, 2), 1, 0)])
def test_an_empty_product_has_zero_gradients(prepare, shape, nnz, width):
    values, X = leaf(np.ones(nnz)), leaf(np.ones((shape[1], width)))
    (prepare(ts.from_coo([0] * nnz, [0] * nnz, values, shape=shape)) @ X).sum().backward()
    assert_close((values.grad, X.grad), (torch.zeros_like(values), torch.zeros_like(X)))


def test_the_gradient_of_the_values_needs_no_dense_matrix():
    values = leaf([1.0])
    (ts.from_coo([5], [7], values, shape=(10**6, 10**6)) @ torch.ones(10**6, 3, dtype=torch.float64)).sum().backward()
    assert values.grad.tolist() == [3]


def test_a_second_derivative_worked_by_hand(prepare):
    A, x = prepare(ts.from_edge_index([[0, 1], [2, 2]])), leaf([1.0, 2, 0])
    (first,) = torch.autograd.grad((A @ x).square().sum(), x, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), x)
    assert (first.tolist(), second.tolist()) == ([6, 6, 0], [4, 4, 0])


def test_a_second_backward_pass_doubles_the_gradients(prepare):
    values, x = leaf([2.0]), leaf([5.0])
    loss = (prepare(ts.from_coo([0], [0], values)) @ x).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    assert (values.grad.item(), x.grad.item()) == (10, 4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(1,), (1, 1)])
def test_a_result_may_be_changed_in_place(dtype, shape):
    x = leaf(np.ones(shape), dtype)
    (ts.from_coo([0, 1], [0, 0], [3.0, -1]) @ x).relu_().sum().backward()
    assert x.grad.item() == 3


def test_constant_values_do_not_keep_x_for_the_backward_pass():
    x = leaf([1.0])
    hidden = 2 * x
    Y, gone = ts.from_coo([0], [0], [3.0]) @ hidden, weakref.ref(hidden.add_(1))
    del hidden
    assert gone() is None
    assert torch.autograd.grad(Y, x)[0].item() == 6


def normalized(dense):
    by_row, by_col = (dense.sum(axis, keepdim=True).clamp(min=1e-9) for axis in (1, 0))
    return dense / (by_row * by_col).sqrt()


DERIVED = {
    "itself": (lambda A: A, lambda a: a),
    "transposed": (lambda A: A.T, lambda a: a.T),
    "scaled": (lambda A: -(3 * A) / 2, lambda a: -1.5 * a),
    "cast": (lambda A: A.astype("float32"), lambda a: a.float().double()),
    "summed": (lambda A: A + A.T - A, lambda a: a.T),
    "normalized": (ts.normalize, normalized),
    "looped": (lambda A: ts.normalize(ts.add_self_loops(A)), lambda a: normalized(a + torch.eye(9))),
}


@pytest.mark.parametrize("name", DERIVED)
def test_a_matrix_made_once_sees_every_step_of_an_optimiser(make_entries, rng, prepare, name):
    entries, (sparse_form, dense_form) = make_entries(9, 9), DERIVED[name]
    values, X = torch.nn.Parameter(torch.tensor(entries.values)), torch.tensor(rng.normal(size=(9, 3)))
    A, optimiser = prepare(sparse_form(entries.holding(values).matrix())), torch.optim.SGD([values], lr=0.001)
    for _ in range(3):
        optimiser.zero_grad()
        Y, expected = A @ X, dense_form(dense_of(entries, values)) @ X
        Y.square().sum().backward()
        assert_close(Y, expected, rtol=1e-6, atol=1e-6)
        assert_close(values.grad, torch.autograd.grad(expected.square().sum(), values)[0], rtol=1e-4, atol=1e-4)
        optimiser.step()


def test_a_learnt_factor_is_held_by_reference_too():
    A, factor, x = ts.from_coo([0], [0], [6.0]), leaf(2.0), torch.ones(1, dtype=torch.float64)
    made = [factor * A, A * factor, A / factor]
    factor.data.fill_(3)
    assert [(B @ x).item() for B in made] == [18, 18, 2]
    assert torch.autograd.grad(made[0] @ x, factor)[0].item() == 6


@pytest.mark.parametrize("length", [40, pytest.param(400, marks=pytest.mark.long)])
def test_a_long_chain_of_live_sums_is_worked_out_once(length):
    A = ts.from_coo([0], [0], values := leaf([1.0]))
    for _ in range(length):
        A = 0.5 * (A + A)
    assert torch.autograd.grad(A.sum(), values)[0].item() == 1


def test_live_values_are_the_tensor_itself_and_stay_live_when_frozen():
    values = leaf([2.0])
    A = ts.from_coo([0], [0], values)
    assert A.values is ts.plan(A).T.matrix.values is A.to("cpu", framework="torch").values is values
    values.requires_grad_(False)
    made = [A, A.astype("float64"), copy.copy(A), ts.plan(A), A + A.with_values([0.0])]
    for number in (2, 5):
        values.fill_(number)
        assert [(B @ np.ones(1)).item() for B in made] == [number] * 5


def test_live_values_cannot_become_complex_and_lose_their_gradient():
    A, turned = ts.from_coo([0], [0], leaf([2.0])), ts.from_coo([0], [0], [1j])
    scalings = lambda: 1j * A, lambda: leaf(2.0) * turned, lambda: A.astype(complex)
    for make in (*scalings, lambda: A + turned, lambda: ts.block_diag([A, turned])):
        with pytest.raises(TypeError, match="values that require gradients must be one of"):
            make().to_dense()


def test_moving_to_numpy_takes_a_snapshot():
    values = leaf([2.0])
    A = ts.from_coo([0], [0], values).to("cpu", framework="numpy")
    values.data.zero_()
    assert (type(A.values), A.values.item()) == (np.ndarray, 2)


class Layer(torch.nn.Module):
    def __init__(self, prepare):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([2.0, 3]))
        self.A = prepare(ts.normalize(ts.add_self_loops(ts.from_coo([1, 0], [0, 1], self.weight)), "row"))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_copied_module_follows_its_own_parameter(prepare, duplicate):
    layer, x = Layer(prepare), torch.tensor([0.0, 4])
    twin = duplicate(layer)
    twin.weight.data.fill_(1)
    assert ((layer.A @ x)[0].item(), (twin.A @ x)[0].item()) == (3, 2)
    (twin.A @ x)[0].backward()
    assert (layer.weight.grad, twin.weight.grad.tolist()) == (None, [0, 1])


def test_a_module_may_change_its_type_after_planning():
    layer = Layer(ts.plan).double()
    assert (layer.A.dtype, layer.A.matrix.dtype) == (np.float64, torch.float64)
    assert (layer.A @ np.array([0, 4], np.float32)).dtype == np.float64


def test_autocast_gives_float32_gradients(prepare):
    values, x = leaf([2.0], torch.float32), leaf([5.0], torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        Y = prepare(ts.from_coo([0], [0], values)) @ x
    Y.sum().backward()
    assert Y.dtype == torch.bfloat16
    assert_close((values.grad, x.grad), (torch.tensor([5.0]), torch.tensor([2.0])))


def test_what_was_made_and_used_in_inference_mode_can_be_trained_with(prepare):
    x, factor = leaf([5.0]), leaf(3.0)
    with torch.inference_mode():
        A = ts.from_coo(torch.tensor([0]), torch.tensor([0]), torch.tensor([2.0]))
        side = prepare(A)
        assert (side @ x).item() == ts.spmm(side, x, out=torch.empty_like(x)).item() == 10
    (side @ x + (factor * A) @ x).sum().backward()
    assert (x.grad.item(), factor.grad.item()) == (8, 10)


def test_checkpointing_recomputes_a_product():
    values, x = leaf([2.0]), leaf([5.0])
    A = ts.from_coo([0], [0], values)
    torch.utils.checkpoint.checkpoint(lambda x: A @ (A @ x), x, use_reentrant=False).sum().backward()
    assert (values.grad.item(), x.grad.item()) == (20, 4)


def test_function_transforms_agree_with_the_dense_product(entries, rng, prepare):
    A, values, X = prepare(entries.matrix()), torch.tensor(entries.values), torch.tensor(rng.normal(size=(9, 3)))
    for transform in (
        lambda f: torch.func.grad(lambda v, X: f(v, X).square().sum(), (0, 1)),
        lambda f: torch.func.jacrev(f, 1),
        lambda f: torch.func.jacfwd(f, 0),
        lambda f: torch.func.vmap(f, (None, 1)),
    ):
        expected = transform(lambda v, X: dense_of(entries, v) @ X)(values, X)
        assert_close(transform(lambda v, X: A.with_values(v) @ X)(values, X), expected)
    assert_close(torch.func.grad(lambda X: (A @ X).sum())(X), A.T @ torch.ones(13, 3, dtype=torch.float64))


def test_out_is_refused_while_a_gradient_is_recorded_and_where_it_is_the_values():
    values, x, out = leaf([2.0]), torch.ones(1, dtype=torch.float64), torch.ones(1, dtype=torch.float64)
    A = ts.from_coo([0], [0], values)
    for arguments in ((A, x), (A.with_values(None), leaf([1.0]))):
        with pytest.raises(ValueError, match="out cannot be used while a gradient is being recorded"):
            ts.spmm(*arguments, out=out)
    with torch.no_grad():
        assert ts.spmm(A, x, out=out).item() == 2
        with pytest.raises(ValueError, match="out must not overlap the matrix's values"):
            ts.spmm(A, x, out=values)


@pytest.mark.parametrize("shape", [(1,), (100,), (63, 1)])
def test_values_that_were_resized_are_refused(entries, prepare, shape, tmp_path):
    values = leaf(entries.values)
    A = entries.holding(values).matrix()
    side, doubled, P = prepare(A), 2 * A, ts.plan(A)
    values.data = torch.ones(shape, dtype=torch.float64)
    uses = [
        lambda: side @ torch.ones(9),
        lambda: side.T @ np.ones(13),
        lambda: doubled @ torch.ones(9),
        A.sum,
        A.to_scipy,
    ]
    for use in [*uses, lambda: P.save(tmp_path / "plan")]:
        with pytest.raises(ValueError, match=rf"values must keep the shape \(63,\).*got \({shape[0]},"):
            use()


@pytest.mark.parametrize(
    ("changed", "data"),
    [
        (0, torch.ones(1).double()),
        (1, torch.ones(1, 3).double()),
        (1, torch.ones(9, 1).double()),
        (1, torch.ones(9, 3)),
    ],
)
def test_an_operand_that_was_resized_before_the_backward_pass_is_refused(entries, changed, data):
    inputs = (leaf(entries.values), leaf(np.ones((9, 3))))
    loss = (entries.holding(inputs[0]).matrix() @ inputs[1]).sum()
    inputs[changed].data = data
    with pytest.raises(ValueError, match="an operand must keep the shape"):
        loss.backward()


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_plan_of_a_sparse_parameter_follows_its_steps(layout):
    sparse = torch.tensor([[0.0, 1], [2, 0]]).to_sparse(layout=layout).requires_grad_()
    P, x = ts.plan(sparse), torch.tensor([3.0, 5])
    for expected in ([5, 6], [-20, -3], [-45, -12]):
        sparse.grad, y = None, P @ x
        y.sum().backward()
        assert y.tolist() == expected
        with torch.no_grad():
            sparse.add_(sparse.grad, alpha=-1)


def test_a_sparse_parameter_that_gains_an_entry_is_refused():
    sparse = torch.tensor([[0.0, 1], [2, 0]]).to_sparse().requires_grad_()
    A = ts.asmatrix(sparse)
    with torch.no_grad():
        sparse.add_(torch.eye(2).to_sparse())
    with pytest.raises(ValueError, match="must keep its entries' places"):
        A @ torch.ones(2)


@pytest.mark.parametrize(
    "product",
    [
        lambda P, X: (2 * P / 2) @ X,
        lambda P, X: -(-P @ X),
        lambda P, X: P.H.H @ X,
        lambda P, X: P * X,
        lambda P, X: (X.T * P.T).T,
        lambda P, X: P.dot(X),
        lambda P, X: P.matmat(X),
        lambda P, X: P.matvec(X),
        lambda P, X: P.T.rmatmat(X),
        lambda P, X: P.T.rmatvec(X),
    ],
)
def test_a_plans_scipy_methods_keep_the_gradient(product):
    values = torch.tensor([1.0, 2], requires_grad=True)
    Y = product(ts.plan(ts.from_coo([0, 1], [1, 0], values)), torch.tensor([[3.0], [5]]))
    Y.sum().backward()
    assert (Y.tolist(), values.grad.tolist()) == ([[5], [6]], [5, 3])


def test_vmap_takes_an_empty_batch():
    A = ts.from_coo([0, 2], [1, 0])
    assert torch.vmap(lambda X: A @ X)(torch.ones(0, 2, 5)).shape == (0, 3, 5)
