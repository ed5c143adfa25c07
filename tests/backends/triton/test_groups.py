"""Groups that come with a call, while a graph is being captured and nothing may be read on the host."""

import numpy as np
import pytest
import reference_messages as reference

import tilesparse as ts

pytestmark = pytest.mark.triton


@pytest.fixture
def torch(monkeypatch):
    pytest.importorskip("triton")
    torch = pytest.importorskip("torch")
    monkeypatch.setattr("tilesparse.frameworks.torch.adapter.is_capturing", lambda device: True)
    with ts.use_backend("triton"):
        yield torch


def test_nothing_is_read_on_the_host(torch, rng):
    from torch.utils._python_dispatch import TorchDispatchMode

    class NoReads(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            assert not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {
                *func.tags
            } or "index.Tensor" in str(func)
            return func(*args, **kwargs or {})

    indptr, index, X, W = (
        [0, 0, 290, 293, 300],
        rng.integers(0, 2, 300),
        rng.normal(size=(300, 2)),
        rng.normal(size=(3, 2, 2)),
    )
    arrays = [torch.tensor(each, dtype=torch.float32, requires_grad=True) for each in (X, W)]
    with NoReads():
        best = ts.segment_reduce(arrays[0], torch.tensor(indptr), reduce="max")
        product = ts.gather_mm(*arrays, torch.tensor(index))
        found = torch.autograd.grad(best.sum() + product.sum(), arrays)

    def expected(X, W):
        return reference.segment_reduce(X, indptr, reduce="max").sum() + reference.gather_mm(X, W, index).sum()

    reference.assert_close(best, reference.segment_reduce(X, indptr, reduce="max"))
    reference.assert_close(product, reference.gather_mm(X, W, index))
    reference.assert_gradients([each.numpy() for each in found], expected, [X, W], np.float64(1))


@pytest.mark.parametrize("indptr", [[0, 10**9, 3], [-5, 1, 3], [0, 1, 10**9]])
def test_bad_pointers_are_an_assertion_and_reach_no_kernel(torch, monkeypatch, indptr):
    with pytest.raises(RuntimeError, match="indptr must rise"):
        ts.segment_reduce(torch.ones(3), torch.tensor(indptr))
    monkeypatch.setattr(torch, "_assert_async", lambda *args: None)  # A device reports it later.
    assert ts.segment_reduce(torch.ones(3), torch.tensor(indptr)).tolist() == [0, 0]


def test_another_default_device_does_not_reach_the_hosts_own_arrays(torch):
    A, x = ts.from_coo([0] * 300, [0] * 300), torch.ones(1)
    with torch.device("meta"):
        assert ts.aggregate(A, x, reduce="max").tolist() == [1]


def test_ascend_says_that_it_cannot_check_groups_in_a_capture(torch, monkeypatch):
    from tilesparse.backends.triton import targets

    monkeypatch.setattr("tilesparse.backends.triton.messages.groups.target_of", lambda _: targets.ascend("", 2, 3))
    with pytest.raises(ValueError, match="make the groups a matrix before the capture"):
        ts.segment_reduce(torch.ones(3), torch.tensor([0, 3]))
