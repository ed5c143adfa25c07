"""Matrices and products away from the host. `test_torch_devices.py` runs these in a process of their own."""

import pickle

import numpy as np
import pytest
import torch
from frameworks.simulated_device import DEVICE, Active, transfers
from reference import as_numbers, assert_product

import tilesparse as ts


@pytest.fixture(autouse=True)
def active():
    with Active(), torch.autograd.set_multithreading_enabled(False):
        yield


def there(numbers, dtype=torch.float32):
    return torch.as_tensor(numbers).to(dtype).to(DEVICE)


@pytest.fixture
def A():
    """[[1, 2], [0, 3]], made of the device's tensors."""
    return ts.from_coo(there([0, 0, 1], torch.int32), there([0, 1, 1], torch.int32), there([1, 2, 3]))


@pytest.mark.parametrize("strategy", [None, "rows", "tiles"])
def test_the_structure_follows_the_operand_once(make_entries, rng, strategy):
    entries, X = make_entries(dtype=np.float32), there(rng.normal(size=(9, 5)))
    side = entries.matrix() if strategy is None else ts.plan(entries.matrix(), strategy=strategy)
    values, constants = there(entries.values).requires_grad_(), there(entries.values)
    for _ in range(2):
        transfers.clear()
        results = side @ X, side.with_values(constants) @ X, side.with_values(values) @ X.requires_grad_()
        results[2].sum().backward()
    assert transfers == []
    for Y in results:
        assert Y.device == values.grad.device == DEVICE
        assert_product(Y, entries, X)


def test_accessors_and_derived_matrices_answer_on_the_device(A):
    assert A.device == DEVICE
    arrays = [*A.coo(), *A.csr(), A.values, A.with_values(None).values, A.with_values([4.0, 5, 6]).values]
    assert {array.device for array in arrays} == {DEVICE}
    for found, expected in [
        (A.sum(0), [1, 5]),
        (A.astype("int32").sum(1), [3, 3]),
        (A.diagonal(), [1, 3]),
        ((2 * A - A.T).to_dense(), [[1, 4], [-2, 3]]),
        (ts.add_self_loops(A).to_dense(), [[2, 2], [0, 4]]),
        (ts.normalize(A, "col").values, [1, 0.4, 0.6]),
    ]:
        assert found.device == DEVICE
        np.testing.assert_allclose(as_numbers(found), expected, rtol=1e-6)
    assert A.to_scipy().toarray().tolist() == [[1, 2], [0, 3]]


def test_a_matrix_moves_between_the_host_and_the_device(A):
    on_host = A.to("cpu", framework="numpy")
    assert (on_host.device, on_host.values.tolist()) == ("cpu", [1, 2, 3])
    assert on_host.to("sim").values.device == on_host.to(DEVICE).coo().row.device == DEVICE
    assert (A @ np.ones(2)).tolist() == (A @ torch.ones(2)).tolist() == [3, 3]


def test_live_values_on_the_host_get_their_gradient_from_the_device():
    weight = torch.nn.Parameter(torch.ones(2))
    A = ts.from_coo([0, 1], [1, 0], weight)
    for side in (A, A.to("sim")):
        (side @ there([5, 7])).sum().backward()
    assert weight.grad.tolist() == [14, 10]
    assert A.to("sim").values.device == DEVICE


def test_a_plan_is_for_the_device_of_its_matrix_unless_told(A, tmp_path):
    assert [ts.plan(A, **options).stats.model for options in ({}, {"device": "cpu"})] == ["portable", "cpu"]
    P = ts.plan(A.to("cpu", framework="numpy"), device="sim", strategy="tiles")
    P.save(tmp_path / "plan")
    for Q in (P, ts.load_plan(tmp_path / "plan"), pickle.loads(pickle.dumps(P))):
        assert (Q.stats.model, as_numbers(Q @ there([1, 1])).tolist()) == ("portable", [3, 3])


def test_out_is_checked_on_the_device(A):
    whole = there(np.ones((4, 3)))
    assert as_numbers(ts.spmm(A, whole[:2], out=whole[2:], beta=1)).tolist() == [[4] * 3] * 2
    with pytest.raises(ValueError, match="out must not overlap X"):
        ts.spmm(A, whole[:2], out=whole[1:3])
    with pytest.raises(ValueError, match="out must be on sim:0, as X is, got cpu"):
        ts.spmm(A, whole[:2], out=torch.ones(2, 3))


@pytest.mark.parametrize(("backend", "message"), [("cpu", "takes operands in host memory"), ("triton", "cuda or npu")])
def test_a_forced_back_end_never_copies_an_operand_to_suit_itself(A, backend, message):
    with ts.use_backend(backend), pytest.raises(ValueError, match=message):
        A @ there([1, 1])
