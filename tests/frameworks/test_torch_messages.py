"""The message-passing operators in PyTorch's autograd, autocast and compiler."""

import pytest
from operators import OPERATORS, A

import tilesparse as ts

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")
each_operator = pytest.mark.parametrize("name", OPERATORS)
MATRIX_PRODUCTS = ("segment_mm", "segment_mm-heads", "gather_mm", "graph_conv-widens", "graph_conv-narrows", "spmv")


def call_of(name, dtype=torch.float32):
    function, shapes = OPERATORS[name]
    torch.manual_seed(0)
    return function, [
        ((torch.rand(shape) + 0.5) * torch.randn(shape).sign()).to(dtype).requires_grad_() for shape in shapes
    ]


def with_gradients(function, arrays):
    result = function(*arrays)
    return result, torch.autograd.grad(result, arrays, torch.linspace(-1, 2, result.numel()).reshape(result.shape))


@each_operator
def test_first_second_and_forward_derivatives(name):
    function, arrays = call_of(name, torch.float64)
    assert torch.autograd.gradcheck(function, arrays, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, arrays, fast_mode=True)


@each_operator
def test_one_gradient_at_a_time_and_twice(name):
    function, arrays = call_of(name)
    for place, expected in enumerate(with_gradients(function, arrays)[1]):
        given = [array.detach().requires_grad_(at == place) for at, array in enumerate(arrays)]
        result = function(*given)
        for _ in range(2):
            result.backward(torch.linspace(-1, 2, result.numel()).reshape(result.shape), retain_graph=True)
        torch.testing.assert_close(given[place].grad, 2 * expected)


@each_operator
def test_a_result_can_be_written_to_and_strides_do_not_matter(name):
    function, arrays = call_of(name)
    strided = [torch.stack([array, array], -1)[..., 0] for array in arrays]
    assert torch.equal(function(*strided).mul_(2), 2 * function(*arrays))


@each_operator
def test_the_transforms_of_torch_func(name):
    function, arrays = call_of(name)
    first, others = arrays[0].detach(), [array.detach() for array in arrays[1:]]
    batch = torch.stack([first, first.flip(0)])
    found = torch.func.grad(lambda batch: torch.func.vmap(lambda item: function(item, *others))(batch).square().sum())(
        batch
    )
    for item, gradient in zip(batch, found, strict=True):
        item = item.clone().requires_grad_()
        torch.testing.assert_close(gradient, torch.autograd.grad(function(item, *others).square().sum(), item)[0])


@each_operator
def test_it_compiles_whole(name):
    torch.compiler.reset()
    function, arrays = call_of(name)
    compiled = torch.compile(lambda *given: function(*given), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(with_gradients(compiled, arrays), with_gradients(function, arrays))


@each_operator
def test_autocast_lowers_matrix_products_alone(name):
    function, arrays = call_of(name)
    expected, is_lowered = function(*arrays), name in MATRIX_PRODUCTS
    with torch.autocast("cpu", torch.bfloat16):
        found = function(*arrays)
        gradients = torch.autograd.grad(found.sum(), arrays)
    assert {gradient.dtype for gradient in gradients} == {torch.float32}
    assert found.dtype == (torch.bfloat16 if is_lowered else torch.float32)
    torch.testing.assert_close(found.float(), expected, atol=0.05 * is_lowered, rtol=0.02 * is_lowered)


@pytest.mark.parametrize("name", [name for name in OPERATORS if len(OPERATORS[name][1]) > 1 and name != "add_sample"])
def test_under_autocast_types_may_mix(name):
    function, (first, *others) = call_of(name)
    expected = function(first.bfloat16().float(), *others)
    with torch.autocast("cpu", torch.bfloat16):
        found = function(first.bfloat16(), *others)
    torch.testing.assert_close(found, expected.to(torch.bfloat16 if name in MATRIX_PRODUCTS else torch.float32))


def test_autocast_leaves_a_float32_sum_exact_in_a_compiled_graph_too():
    star, X = ts.from_coo([0] * 257, range(257)), torch.ones(257, 1)

    def sums(X):
        with torch.autocast("cpu", torch.bfloat16):
            return ts.aggregate(star, X).item(), ts.aggregate(star, X.bfloat16(), X).item()

    assert sums(X) == torch.compile(sums, backend="eager")(X) == (257, 257)


def test_the_known_second_derivative():
    x = torch.tensor([1.0, 2, 0], requires_grad=True)
    loss = ts.aggregate(ts.from_edge_index([[0, 1], [2, 2]]), x).square().sum()
    [first] = torch.autograd.grad(loss, x, create_graph=True)
    assert (first.tolist(), torch.autograd.grad(first.sum(), x)[0].tolist()) == ([6, 6, 0], [4, 4, 0])


class Network(torch.nn.Module):
    """A GCN layer and then a GAT layer."""

    def __init__(self, graph):
        super().__init__()
        self.graph, self.weights = graph, torch.tensor(ts.normalize(graph.matrix).values)
        self.first, self.second, self.scores = torch.nn.Linear(4, 6), torch.nn.Linear(6, 6), torch.nn.Linear(6, 4)

    def forward(self, x):
        hidden = self.second(ts.aggregate(self.graph, self.first(x), self.weights).relu())
        query, key = self.scores(hidden).chunk(2, 1)
        return ts.attention(self.graph, query, key, hidden.view(-1, 2, 3), score="additive").flatten(1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_gcn_and_a_gat_compile_whole(dynamic):
    torch.compiler.reset()
    model, x = (
        Network(ts.plan(ts.add_self_loops(ts.datasets.generate("mycielskian4").with_values(None)))),
        torch.randn(11, 4),
    )
    parameters, compiled = list(model.parameters()), torch.compile(model, fullgraph=True, dynamic=dynamic)
    torch.testing.assert_close(*(with_gradients(lambda *_, f=f: f(x), parameters) for f in (compiled, model)))


@pytest.mark.parametrize("compiled", [False, True])
def test_dropout_follows_the_seed_or_else_torchs_generator(compiled):
    torch.compiler.reset()
    ones = torch.ones(5, 2, 3)

    def dropped(seed):
        return ts.attention(A, ones[:4], ones, ones, dropout=0.5, seed=seed)

    function, draws = torch.compile(dropped, fullgraph=True, backend="aot_eager") if compiled else dropped, []
    for _ in range(2):
        torch.manual_seed(1)
        draws += [function(None), function(None)]
    assert (torch.equal(draws[0], draws[2]), torch.equal(draws[0], draws[1])) == (True, False)
    assert all(torch.equal(function(seed), dropped(seed)) for seed in range(12))


def test_a_compiled_graph_checks_the_groups_of_each_call():
    torch.compiler.reset()
    compiled = torch.compile(ts.segment_reduce, fullgraph=True, backend="aot_eager", dynamic=True)
    assert compiled(torch.ones(3), torch.tensor([0, 1, 3])).tolist() == [1, 2]
    assert compiled(torch.ones(5), torch.tensor([0, 1, 1, 5])).tolist() == [1, 0, 4]
    with pytest.raises(ValueError, match="indptr must end with 3"):
        compiled(torch.ones(3), torch.tensor([0, 1, 4]))


def test_pointers_that_change_before_the_backward_pass_do_no_harm():
    values, indptr = torch.ones(3, requires_grad=True), torch.tensor([0, 1, 3])
    sums = ts.segment_reduce(values, indptr)
    indptr.fill_(10**9)
    assert torch.autograd.grad(sums, values, torch.tensor([5.0, 7]))[0].tolist() == [5, 7, 7]


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: ts.aggregate(A, torch.ones(5), A.values), TypeError, "E must be an array of torch, as X is.*numpy"),
        (lambda: ts.aggregate(A, torch.ones(5), torch.ones(7).double()), TypeError, "E must be float32, as X is"),
        (lambda: ts.edge_softmax(A, torch.ones(7).long()), TypeError, "scores must be one of.*int64"),
        (lambda: ts.sddmm(A, torch.ones(4), torch.eye(5).to_sparse()), TypeError, "Y must be a dense tensor"),
    ],
)
def test_operands_that_do_not_match_are_refused(use, error, message):
    with pytest.raises(error, match=message):
        use()


def test_a_gat_compiles_whole_as_the_first_use_of_pytorch(fresh_python):
    script = """
        import torch, tilesparse as ts
        A, ones = ts.from_coo([0, 0], [0, 1]), torch.ones(2, 2, 3)
        layer = lambda x: ts.attention(A, x[:1], x, x)
        print(torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")(ones).sum().item())
    """
    assert fresh_python(script) == "6.0"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ts.segment_reduce(x, torch.tensor([0, 2, 2, 5])),
        lambda x: ts.gather_mm(x, torch.ones(2, 6, 7), torch.tensor([1, 0, 1, 1, 0])),
        lambda x: ts.ops_gnn.segment_max_csr(x, [0, 2, 5]),
        lambda x: ts.aggregate(A, x),
        lambda x: A @ x,
    ],
)
@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr Node")
def test_transforms_and_recorders_see_the_whole_computation(function):
    torch.compiler.reset()
    x, tangent = torch.randn(2, 5, 6)
    leaf = x.clone().requires_grad_()
    expected = torch.autograd.grad(function(leaf).sum(), leaf)[0]
    torch.testing.assert_close(torch.func.grad(lambda x: function(x).sum())(x), expected)
    for found in (torch.func.jvp(function, (x,), (tangent,))[1], torch.func.linearize(function, x)[1](tangent)):
        torch.testing.assert_close(found.sum(), (expected * tangent).sum(), atol=1e-4, rtol=0)
    torch.testing.assert_close(torch.compile(function, fullgraph=True, backend="aot_eager")(x), function(x))


def test_forward_mode_is_refused_twice_and_right_over_reverse_mode():
    def weight(scores):
        return ts.edge_softmax(ts.from_coo([0, 0], [0, 1]), scores)[0]

    scores = torch.tensor([1.0, 0])
    torch.testing.assert_close(
        torch.func.hessian(weight)(scores), torch.func.hessian(lambda s: s.softmax(0)[0])(scores)
    )
    with pytest.raises(ValueError, match="forward mode can be applied to these operators only once"):
        torch.func.jacfwd(torch.func.jacfwd(weight))(scores)


@pytest.mark.parametrize("backend", ["cpu", "portable"])
def test_a_maximum_can_be_written_to_and_given_a_gradient_of_no_memory(backend):
    x = torch.ones(5, 6, requires_grad=True)
    with ts.use_backend(backend):
        ts.aggregate(A, x, reduce="max").relu_().sgn().sum().backward()
        ts.aggregate(A, x, reduce="max").sgn().sum().backward()
    assert not x.grad.any()


def test_second_derivatives_without_any_entry():
    empty, arrays = (
        ts.from_coo([], [], shape=(2, 2)),
        [torch.ones(n, dtype=torch.float64, requires_grad=True) for n in (2, 0)],
    )
    assert torch.autograd.gradgradcheck(lambda *given: ts.aggregate(empty, *given, op="div", reduce="max"), arrays)
