import numpy as np
import pytest
import scipy.sparse as sp
import torch

import tilesparse as ts

A = ts.from_coo([0, 0, 1], [1, 2, 0], shape=(2, 3))
X, WEIGHT = np.ones((3, 4)), np.ones((4, 5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.ones((2, 4))}, r"X must have shape \(3, in\)"),
        ({"X": np.ones(3)}, r"X must have shape \(3, in\)"),
        ({"weight": WEIGHT.T}, r"weight must have shape \(4, out\)"),
        ({"root_weight": WEIGHT[:, :2]}, "root_weight must have weight's shape"),
        ({"A": A.T, "X": X[:2], "root_weight": WEIGHT}, "root_weight needs a row of X for each row"),
        ({"bias": np.ones(4)}, r"bias must have shape \(5,\)"),
        ({"activation": "tanh"}, "activation"),
        ({"reduce": "max"}, "reduce"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ts.graph_conv(**{"A": A, "X": X, "weight": WEIGHT} | arguments)


def test_numpy_promotes_with_the_values():
    S = sp.csr_array(np.array([[0, 0.1, 0.2], [0.3, 0, 0]]))
    found = ts.graph_conv(S, X.astype(np.float32), WEIGHT.astype(np.float32))
    assert found.dtype == np.float64
    np.testing.assert_allclose(found, S @ X @ WEIGHT, rtol=1e-14)


def test_strided_operands(rng):
    x, weight, bias = rng.normal(size=(4, 6)).T[::2], rng.normal(size=(5, 4)).T, rng.normal(size=10)[::-2]
    found = ts.graph_conv(A, x, weight, root_weight=weight, bias=bias)
    np.testing.assert_allclose(found, (A @ x + x[:2]) @ weight + bias)


@pytest.mark.parametrize(("inner", "width"), [(24, 40), (40, 24)])
def test_the_bits_do_not_depend_on_the_threads(threads, rng, inner, width):
    B = ts.from_coo(*rng.integers(3000, size=(2, 40_000)), shape=(3000, 3000))
    shapes = (3000, inner), (inner, width), (inner, width), (width,)
    x, weight, root_weight, bias = arrays = [torch.tensor(rng.normal(size=each), requires_grad=True) for each in shapes]
    found = []
    for count in (1, 2, 5):
        threads(count)
        y = ts.graph_conv(B, x, weight, root_weight=root_weight, bias=bias, activation="relu", reduce="mean")
        found.append([y, *torch.autograd.grad(y.square().sum(), arrays)])
    assert all(torch.equal(first, other) for first, *others in zip(*found, strict=True) for other in others)


def test_the_result_may_be_changed_in_place():
    x, weight = (torch.tensor(each, requires_grad=True) for each in (X, WEIGHT))
    ts.graph_conv(A, x, weight).mul_(2).sum().backward()
    assert (x.grad.unique().tolist(), weight.grad.unique().tolist()) == ([10], [6])


def test_an_input_that_no_gradient_reads_may_be_changed_afterwards():
    x, weight = torch.tensor(X), torch.tensor(WEIGHT, requires_grad=True)
    loss = ts.graph_conv(A, x, weight).square().sum()
    x += 1
    [first] = torch.autograd.grad(loss, weight, create_graph=True)
    assert (first.unique().tolist(), torch.autograd.grad(first.sum(), weight)[0].unique().tolist()) == ([40], [40])


def test_the_hessian_of_torch_func():
    found = torch.func.hessian(lambda weight: ts.graph_conv(A, torch.ones(3, 1), weight).square().sum())(
        torch.ones(1, 1)
    )
    assert found.item() == 10
