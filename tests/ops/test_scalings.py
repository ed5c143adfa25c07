"""What a plan makes of special values and of symmetry."""

import numpy as np
import pytest
import torch

import tilesparse as ts
from tilesparse.ops.prepared import prepare_for


@pytest.fixture
def pattern(rng):
    """Dense enough to scale, and symmetric. Its rows have unlike lengths, and the last is empty."""
    weights = np.append(rng.uniform(0.6, 1, 399), 0)
    dense = rng.random((400, 400)) < np.outer(weights, weights)
    return ts.from_coo(*np.nonzero(dense | dense.T), shape=(400, 400))


def normalised(pattern, row_power, col_power, dtype=np.float32):
    (row, col), counts = pattern.coo(), np.maximum(ts.row_nnz(pattern), 1).astype(dtype)
    return pattern.with_values(counts[row] ** -dtype(row_power) * counts[col] ** -dtype(col_power))


def reads_values(P, x):
    return len(prepare_for(P._operand, None, x)[1]) > 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("powers", [(0.5, 0.5), (1, 0), (0, 1), (0, 0)])
def test_a_normalised_adjacency_is_multiplied_as_a_pattern(pattern, rng, powers, dtype):
    A, x = normalised(pattern, *powers, dtype), rng.random((400, 21)).astype(dtype)
    P, dense, tolerance = ts.plan(A, 21), A.to_dense().astype(float), 30 * np.finfo(dtype).eps
    assert not reads_values(P, x)
    for _ in range(2):  # The second takes the fast path.
        np.testing.assert_allclose(P @ x, dense @ x, rtol=tolerance)
    np.testing.assert_allclose(P.T @ x, dense.T @ x, rtol=tolerance)
    np.testing.assert_allclose(P @ x[:, 0], dense @ x[:, 0], rtol=tolerance)
    means = dense @ x / np.maximum(ts.row_nnz(A), 1)[:, None]
    np.testing.assert_allclose(ts.graph_conv(P, x, x[:21], reduce="mean"), means @ x[:21], rtol=tolerance)


@pytest.mark.parametrize("change", [1 + 2.0**-19, 0, np.inf, np.nan])
@pytest.mark.parametrize("powers", [(0.5, 0.5), (0, 0)])
def test_one_other_value_is_kept(pattern, powers, change):
    values, x = normalised(pattern, *powers).values.copy(), np.ones((400, 2), np.float32)
    values[-1] *= change
    assert reads_values(ts.plan(pattern.with_values(values), 2), x)


def test_a_mean_of_the_largest_numbers_stays_finite(pattern):
    x = np.full((400, 2), 3e38, np.float32)
    np.testing.assert_allclose((ts.plan(normalised(pattern, 1, 0), 2) @ x)[:-1], 3e38, rtol=1e-5)


def test_a_half_type_is_not_scaled(pattern):
    P, x = ts.plan(normalised(pattern, 1, 0), 2), torch.full((400, 2), 2.0**-20, dtype=torch.float16)
    assert torch.equal((P @ x)[:-1], x[:-1])


def test_live_values_give_the_same_bits_with_and_without_a_gradient(pattern):
    values, x = torch.tensor(normalised(pattern, 0.5, 0.5).values, requires_grad=True), torch.rand(400, 8)
    P = ts.plan(pattern, 8).with_values(values)
    with torch.no_grad():
        plain = P @ x
    assert torch.equal(P @ x, plain)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_a_symmetric_structure_is_planned_once_and_symmetric_values_are_kept_once(pattern, rng, is_symmetric):
    numbers, x = rng.integers(-3, 4, (400, 400)).astype(np.float32), rng.integers(-3, 4, (400, 5)).astype(np.float32)
    A = pattern.with_values((numbers + numbers.T * is_symmetric)[pattern.coo()])
    P = ts.plan(A, 5)
    np.testing.assert_array_equal(P @ x, A.to_dense() @ x)
    np.testing.assert_array_equal(P.T @ x, A.to_dense().T @ x)
    (matrix, values), (mirrored, its_values) = (prepare_for(each._operand, None, x) for each in (P, P.T))
    assert (matrix.layout is mirrored.layout, values is its_values) == (True, is_symmetric)


@pytest.mark.parametrize("width", [1, 3])
def test_a_layers_weight_gets_its_gradient_through_the_scalings(pattern, width):
    A, x, weight = normalised(pattern, 0.5, 0.5), torch.rand(400, 6), torch.rand(6, width, requires_grad=True)
    [found] = torch.autograd.grad(ts.graph_conv(ts.plan(A), x, weight).sum(), weight)
    torch.testing.assert_close(found, (A @ x).sum(0)[:, None].expand(6, width))
