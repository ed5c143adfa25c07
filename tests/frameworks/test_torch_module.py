"""`ts.nn.Sparse`: whatever PyTorch does to a module, its matrix is what its buffers and its parameter hold."""

import copy
import gc
import io
import weakref

import numpy as np
import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")
assert_close = torch.testing.assert_close


@pytest.fixture(params=["matrix", "plan"])
def held(request):
    return (lambda A: ts.plan(A, strategy="tiles")) if request.param == "plan" else lambda A: A


@pytest.fixture(params=[False, True], ids=["buffer", "parameter"])
def module_of(request, held):
    return lambda entries: ts.nn.Sparse(held(entries.matrix()), learn=request.param)


@pytest.fixture
def other(make_entries):
    """Other entries and values, as many as `entries` has and in the same shape."""
    return make_entries(seed=5)


@pytest.fixture
def X(rng):
    return torch.tensor(rng.normal(size=(9, 3)), requires_grad=True)


def assert_multiplies_as(function, entries, X):
    Y, expected = function(X), torch.tensor(entries.dense()) @ X
    assert_close(Y, expected)
    assert_close(*(torch.autograd.grad(each.square().sum(), X) for each in (Y, expected)))


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, **{"fullgraph": True, "backend": "aot_eager", **options})


def test_the_state_is_two_buffers_and_the_values(entries, X):
    fixed, learnt = ts.nn.Sparse(entries.matrix()), ts.nn.Sparse(entries.matrix(), learn=True)
    pattern = ts.nn.Sparse(entries.holding(None).matrix())
    assert [sorted(dict(each.named_buffers())) for each in (fixed, learnt, pattern)] == [
        ["indices", "shape", "values"],
        ["indices", "shape"],
        ["indices", "shape"],
    ]
    assert [list(dict(each.named_parameters())) for each in (fixed, learnt, pattern)] == [[], ["values"], []]
    assert fixed.indices.tolist() == [entries.row.tolist(), entries.col.tolist()]
    assert_multiplies_as(pattern, entries.holding(None), X)
    learnt(X).sum().backward()
    assert_close(learnt.values.grad, X.detach().sum(1)[entries.col])
    assert ts.nn.Sparse(pattern.matrix, learn=True).values.tolist() == [1] * len(entries.row)


def test_a_transposed_plan_and_a_scipy_matrix_can_be_held(entries, X):
    assert_multiplies_as(ts.nn.Sparse(ts.plan(entries.T.matrix(), strategy="tiles").T), entries, X)
    assert_multiplies_as(compiled(ts.nn.Sparse(entries.T.matrix().T)), entries, X)
    assert_multiplies_as(ts.nn.Sparse(entries.matrix().to_scipy()), entries, X)


def load(module, source):
    module.load_state_dict(source.state_dict())


def assign(module, source):
    module.load_state_dict(source.state_dict(), assign=True)


def write_unseen(module, source):
    for name, tensor in source.state_dict().items():
        getattr(module, name).detach().numpy()[...] = tensor.numpy()


def load_without_numbers(module, source):
    module.to("meta").to_empty(device="cpu")
    load(module, source)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("change", [load, assign, write_unseen, load_without_numbers])
def test_another_state_gives_another_matrix(module_of, entries, other, X, change, is_compiled):
    module = module_of(entries)
    call = compiled(module) if is_compiled else module
    assert_multiplies_as(call, entries, X)
    change(module, module_of(other))
    assert_multiplies_as(call, other, X)
    assert np.array_equal(module.matrix.to_dense().detach(), other.matrix().to_dense())


def test_other_values_alone_are_seen(module_of, entries, X):
    module = module_of(entries)
    with torch.no_grad():
        before = module(X)
        module.values.data.mul_(2)
        assert_close(module(X), 2 * before)


@pytest.mark.parametrize("size", [(12, 9, 20), (13, 9, 21)])
def test_a_state_of_another_size_is_refused_and_changes_nothing(module_of, make_entries, entries, X, size):
    module = module_of(entries)
    with pytest.raises(RuntimeError, match=r"size mismatch for indices: the state has a matrix of shape \(1\d, 9\)"):
        load(module, module_of(make_entries(*size, seed=3)))
    with pytest.raises(ValueError, match=r"shape must stay \(13, 9\)"):
        torch.func.functional_call(module, module_of(make_entries(12, 9)).state_dict(), X)
    assert_multiplies_as(module, entries, X)


def test_an_index_out_of_range_in_a_state_is_an_error(module_of, entries, X):
    module = module_of(entries)
    module.indices[1, 2] = 9
    with pytest.raises(ValueError, match=r"col\[2\] is 9, which is out of range"):
        module(X)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_the_values_follow_the_modules_type(module_of, entries, X, dtype):
    module = module_of(entries).to(dtype)
    rounded = entries.holding(torch.tensor(entries.values).to(dtype).double().numpy())
    assert (module.matrix.dtype, module.indices.dtype) == (dtype, torch.int32)
    assert_multiplies_as(module.double(), rounded, X)


def pickled(module):
    stream = io.BytesIO()
    torch.save(module, stream)
    return torch.load(io.BytesIO(stream.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_copy_goes_its_own_way(module_of, entries, other, X, duplicate):
    module = module_of(entries)
    twin = duplicate(module)
    assert_multiplies_as(twin, entries, X)
    load(twin, module_of(other))
    assert_multiplies_as(module, entries, X)
    assert_multiplies_as(twin, other, X)


def test_a_plan_is_kept_while_the_indices_are_and_made_again_when_they_change(entries, other):
    def plan_of(module):
        return module.matrix._operand.constants.planned

    P = ts.plan(entries.matrix(), width=3, strategy="tiles")
    module = ts.nn.Sparse(P)
    assign(module, copy.deepcopy(module))
    assert plan_of(module) is plan_of(copy.deepcopy(module).float()) is P._planned
    load(module, ts.nn.Sparse(other.matrix()))
    assert plan_of(module) is not P._planned
    assert plan_of(module).options == P._planned.options


def test_the_matrix_is_freed_with_the_module(module_of, entries, X):
    module = module_of(entries)
    module(X)
    structure = weakref.ref(module.matrix._operand.structure)
    del module
    gc.collect()
    assert structure() is None


def test_functional_call_uses_what_it_is_given_and_gives_its_gradient(module_of, entries, other, X):
    module, state = module_of(entries), module_of(other).state_dict()
    assert_multiplies_as(lambda X: torch.func.functional_call(module, state, X), other, X)

    def loss(values):
        return torch.func.functional_call(module, state | {"values": values}, X.detach()).sum()

    values, expected = state["values"].clone().requires_grad_(), X.detach().sum(1)[other.col]
    assert_close(torch.autograd.grad(loss(values), values)[0], expected)
    assert_close(torch.func.vmap(torch.func.grad(loss))(torch.stack([values, values]))[1], expected)
    assert_multiplies_as(module, entries, X)


class Network(torch.nn.Module):
    def __init__(self, A, learn):
        super().__init__()
        self.adjacency = ts.nn.Sparse(A, learn=learn)

    def forward(self, X):
        A = self.adjacency.matrix
        Y = self.adjacency(X) + ts.spmm(ts.normalize(2 * A), X, reduce="max")
        return A.T @ Y + (Y.T @ A).T + ts.aggregate(A.T, Y, ts.edge_softmax(A, A.values))


@pytest.mark.parametrize("learn", [False, True])
def test_the_matrix_goes_to_any_operator_inside_a_graph(held, entries, other, X, learn):
    network = Network(held(entries.matrix()), learn)
    twin, leaves = compiled(network), [X, *network.parameters()]
    for state in (entries, other):
        load(network, Network(state.matrix(), learn))
        results = twin(X), network(X)
        assert_close(*((Y, torch.autograd.grad(Y.square().sum(), leaves)) for Y in results))


def test_an_operator_that_ends_the_graph_has_the_matrix_of_the_moment(entries, other):
    module = ts.nn.Sparse(entries.matrix())
    twin = compiled(lambda: ts.row_nnz(module.matrix) + 1, fullgraph=False)
    for state in (entries, other):
        load(module, ts.nn.Sparse(state.matrix()))
        assert twin().tolist() == (np.bincount(state.row, minlength=13) + 1).tolist()


def test_a_module_made_in_inference_mode_multiplies(entries, X):
    with torch.inference_mode():
        assert_close(ts.nn.Sparse(entries.matrix())(X), torch.tensor(entries.dense()) @ X)


def test_integer_values_and_labels_are_kept():
    module = ts.nn.Sparse(ts.from_coo([0, 1], [1, 0], [2, 3]).with_labels(["a", "b"])).half()
    assert (module(torch.ones(2)).tolist(), module.matrix.labels.tolist()) == ([2, 3], ["a", "b"])
    assert (module.matrix @ module.matrix).values.tolist() == [6, 6]
    with pytest.raises(TypeError, match="values must be floating-point numbers to be learnt"):
        ts.nn.Sparse(module.matrix, learn=True)


def test_values_that_are_being_learnt_are_never_cut_off_from_their_gradient(entries):
    weight = torch.nn.Parameter(torch.tensor(entries.values))
    assert ts.nn.Sparse(entries.holding(weight).matrix(), learn=True).values is weight
    with pytest.raises(ValueError, match="pass learn=True"):
        ts.nn.Sparse(entries.holding(weight).matrix())


def test_a_frozen_parameter_is_held_by_reference(held, entries, X):
    model = torch.nn.Module()
    model.weight = torch.nn.Parameter(torch.tensor(entries.values), requires_grad=False)
    A = held(2 * entries.holding(model.weight).matrix())
    assert_multiplies_as(A.__matmul__, entries.holding(2 * entries.values), X)
    model.load_state_dict({"weight": torch.ones(len(entries.row))})
    assert_multiplies_as(A.__matmul__, entries.holding(np.full(len(entries.row), 2)), X)
    model.requires_grad_()
    (A @ X).sum().backward()
    assert_close(model.weight.grad, 2 * X.detach().sum(1)[entries.col])


def test_a_frozen_parameter_may_be_complex_or_a_plain_factor():
    weight = torch.nn.Parameter(torch.tensor([1j]), requires_grad=False)
    factor = torch.nn.Parameter(torch.tensor(3.0), requires_grad=False)
    A = ts.from_coo([0], [0], weight)
    weight.mul_(2)
    assert ts.spmm(2 * A, np.ones(1), alpha=factor).tolist() == [12j]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_matrix_that_was_read_earlier_takes_no_values_of_other_entries(module_of, entries, other, X, is_compiled):
    module = module_of(entries)
    earlier = 1 * module.matrix
    call = compiled(lambda X: earlier @ X) if is_compiled else earlier.__matmul__
    doubled = entries.holding(2 * entries.values)
    load(module, module_of(doubled))
    assert_multiplies_as(call, doubled, X)
    load(module, module_of(other))
    with pytest.raises(RuntimeError if is_compiled else ValueError, match="indices have changed since its matrix was"):
        call(X)


def test_an_ensemble_on_one_graph_runs_under_vmap(held, entries, other, X):
    def run(members):
        state = torch.func.stack_module_state(members)
        base = copy.deepcopy(members[0]).to("meta")
        return state[0]["values"], torch.vmap(lambda *own: torch.func.functional_call(base, own, X))(*state)

    members = [ts.nn.Sparse(held(k * entries.matrix()), learn=True) for k in (1, 2, 3)]
    values, Y = run(members)
    assert_close(Y, torch.stack([member(X) for member in members]))
    assert_close(torch.autograd.grad(Y.sum(), values)[0], X.detach().sum(1)[entries.col].expand(3, -1))
    with pytest.raises(ValueError, match="must be the same throughout a vmap"):
        run([members[0], ts.nn.Sparse(other.matrix(), learn=True)])


def test_a_difference_follows_a_frozen_parameter_into_double_precision():
    weight = torch.nn.Parameter(torch.ones(1), requires_grad=False)
    difference = ts.from_coo([0], [0], torch.ones(1)) - ts.from_coo([0], [0], weight)
    weight.data = weight.data.double() + 2**-40
    assert difference.values.tolist() == [-(2**-40)]
