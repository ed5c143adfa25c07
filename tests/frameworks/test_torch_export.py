"""An exported program carries its matrices, and gives the same answers in a process that has others."""

import json

import numpy as np
import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
assert_close = torch.testing.assert_close


class Network(torch.nn.Module):
    """Matrices of one shape, held in every way."""

    def __init__(self, make_entries):
        super().__init__()
        first, second, third = (make_entries(9, 9, seed=seed) for seed in range(3))
        self.module = ts.nn.Sparse(ts.plan(first.matrix(), strategy="tiles"), learn=True)
        self.constant, self.pattern = ts.plan(second.matrix().T, strategy="tiles"), third.holding(None).matrix()
        self.weight = torch.nn.Parameter(torch.tensor(third.values))
        self.live = ts.gcn_norm(third.holding(self.weight).matrix(), add_self_loops=False)

    def forward(self, X):
        Y = self.module(X) + self.constant @ X + (X.T @ self.constant).T + self.live @ X
        return ts.spmm(self.constant, Y, reduce="max") + self.pattern.T @ Y + ts.aggregate(self.module.matrix, Y)


@pytest.fixture
def X(rng):
    return torch.tensor(rng.normal(size=(9, 3)))


def test_saved_programs_give_the_same_answers_in_another_process(make_entries, X, tmp_path, fresh_python):
    network = Network(make_entries)
    for strict in (False, True):
        torch.export.save(torch.export.export(network, (X,), strict=strict), tmp_path / f"{strict}.pt2")
    torch.jit.trace(network, X).save(tmp_path / "traced.pt")
    script = f"""
        import tilesparse as ts
        import torch
        others = [ts.from_coo([k % 9], [0], shape=(9, 9)) for k in range(100)]
        programs = [torch.export.load(f"{tmp_path}/{{strict}}.pt2").module() for strict in (False, True)]
        programs.append(torch.jit.load("{tmp_path}/traced.pt"))
        print([program(torch.tensor({(2 * X).tolist()}, dtype=torch.float64)).tolist() for program in programs])
    """
    assert_close(torch.tensor(json.loads(fresh_python(script)), dtype=X.dtype), network(2 * X).expand(3, 9, 3))


def test_an_exported_program_has_gradients_dynamic_widths_and_a_state_of_its_own(make_entries, X):
    module, other = (ts.nn.Sparse(make_entries(seed=seed).matrix(), learn=True) for seed in (0, 1))
    program = torch.export.export(module, (X,), dynamic_shapes=[{1: torch.export.Dim("width")}]).module()
    program.load_state_dict(other.state_dict())
    results = [(each, each(X[:, :2])) for each in (program, other)]
    assert_close(*((Y, torch.autograd.grad(Y.square().sum(), each.values)) for each, Y in results))


def test_a_matrix_that_is_used_many_times_is_carried_once(entries, X):
    class Twice(torch.nn.Module):
        def forward(self, X):
            return A.T @ (A @ X)

    A = entries.matrix()
    carried = torch.export.export(Twice(), (X,)).constants.values()
    assert sorted(tuple(each.shape) for each in carried) == [(2, A.nnz), (A.nnz,)]


def test_what_cannot_be_carried_is_not_exported(X):
    class Squared(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(9, dtype=X.dtype))
            A = ts.from_coo(np.arange(9), np.arange(9), self.weight)
            self.square = A @ A

        def forward(self, X):
            return self.square @ X

    with pytest.raises(TypeError, match="a product of two sparse matrices cannot be exported while its values are"):
        torch.export.export(Squared(), (X,))


def test_a_graph_that_refers_to_a_matrix_finds_no_other_in_another_process(fresh_python):
    script = "import tilesparse as ts; print(ts.from_coo([0], [0])._operand.handle.number)"
    assert fresh_python(script) != fresh_python(script)


def trace(module, X):
    return torch.jit.trace(module, X)


def export(module, X):
    return torch.export.export(module, (X,)).module()


def record(module, X):
    return torch.fx.experimental.proxy_tensor.make_fx(module)(X)


@pytest.mark.parametrize("capture", [trace, export, record])
def test_values_that_come_from_the_input_are_worked_out_by_the_program(entries, X, capture):
    class Attention(torch.nn.Module):
        def forward(self, X):
            return ts.normalize(A.with_values(X[entries.col, 0].exp()), "row") @ X + (X.sum() * A) @ X

    A = entries.matrix()
    assert_close(capture(Attention(), X)(2 * X), Attention()(2 * X))


@pytest.mark.parametrize("capture", [trace, export])
@pytest.mark.parametrize("derive", [lambda A: ts.normalize(A, "row"), lambda A: A.with_values(None)])
def test_a_modules_entries_are_never_frozen_into_a_program(make_entries, X, capture, derive):
    class Derived(ts.nn.Sparse):
        def forward(self, X):
            return self.derive(self.matrix) @ X

    module, other = (Derived(make_entries(9, 9, seed=seed).matrix()) for seed in (0, 1))
    module.derive = other.derive = derive
    program = capture(module, X)
    program.load_state_dict(other.state_dict())
    assert_close(program(X), other(X))
    module.derive = ts.add_self_loops
    with pytest.raises(TypeError, match="reads the entries of a module's matrix, and so cannot be exported"):
        capture(module, X)
