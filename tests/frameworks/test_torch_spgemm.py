"""Sparse products of PyTorch's tensors. Higher derivatives and compilation are tested with the other operators."""

import pickle

import numpy as np
import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")


def test_a_product_sees_an_optimisers_step_and_can_be_differentiated_again():
    values = torch.tensor([2.0], requires_grad=True)
    C = ts.from_coo([0], [0], values) @ ts.from_coo([0], [0], np.array([5.0]))
    for expected in (10, 15):
        assert (C @ torch.ones(1)).item() == expected
        assert (C.values.dtype, torch.autograd.grad(C.values, values)[0].item()) == (torch.float32, 5)
        values.data += 1
    assert pickle.loads(pickle.dumps(C)).values.item() == 20


def test_sparse_tensors_are_operands(entries):
    A = entries.matrix()
    T = A.to_torch().to_sparse_coo()
    for C in (A.T @ T, ts.spgemm(T.t(), A)):
        np.testing.assert_allclose(C.to_dense().numpy(), entries.dense().T @ entries.dense())


def test_integers_stay_integers_and_complex_numbers_meet_no_real_tensor():
    A = ts.from_coo(*torch.zeros(2, 2, dtype=int), torch.tensor([3, 4], dtype=torch.int32))
    assert ((A @ A).values.dtype, (A @ A).values.tolist()) == (torch.int32, [49])
    with pytest.raises(TypeError, match="complex values cannot meet a real tensor"):
        A.astype("float32") @ ts.from_coo([0], [0], [1j])
