"""What stays on the device and what is not copied, seen in the interpreter."""

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.ops.executor import HOST

pytestmark = pytest.mark.triton


@pytest.fixture
def torch():
    pytest.importorskip("triton")
    with ts.use_backend("triton"):
        yield pytest.importorskip("torch")


@pytest.fixture
def operands(monkeypatch):
    """The address of every tensor that a kernel is given."""
    from tilesparse.backends.triton import launch
    from tilesparse.backends.triton.messages import lanes

    seen, real = set(), launch.launch

    def note(kernel, programs, *args, **constants):
        seen.update(each.data_ptr() for each in args if hasattr(each, "data_ptr"))
        return real(kernel, programs, *args, **constants)

    for module in (launch, lanes):
        monkeypatch.setattr(module, "launch", note)
    return seen


def test_a_sampled_block_never_reaches_the_host(torch, make_entries):
    A, seeds = make_entries(20, 20, 60).holding(None).matrix().to("cpu", framework="torch"), torch.tensor([3, 0, 7])
    block, cols = ts.to_block(A, seeds, ts.sample_rows(A, seeds, 4, seed=0).entry_ids)
    X = torch.ones(len(cols), 2, 2, requires_grad=True)
    for Y in (block @ X, ts.aggregate(block, X, reduce="max"), ts.attention(block, X[:3], X, X)):
        Y.sum().backward()
    assert not block._operand.structure.cache.has(HOST, "indices")
    assert (block @ X)[:, 0, 0].tolist() == [4, 4, 4]


@pytest.mark.parametrize(("strategy", "width"), [("rows", 7), ("rows", 41), ("tiles", 40), ("tiles", 100)])
def test_an_odd_width_is_masked_and_not_copied(torch, entries, operands, strategy, width):
    X = torch.ones(9, width)
    Y = ts.plan(entries.matrix(), strategy=strategy) @ X
    assert {X.data_ptr(), Y.data_ptr()} <= operands
    np.testing.assert_allclose(Y, entries.dense() @ X.numpy(), rtol=1e-5)


def test_attention_and_dot_products_read_odd_half_operands_as_they_are(torch, entries, operands):
    query, key, value = (torch.ones(shape).half() for shape in ((13, 2, 5), (9, 2, 5), (9, 2, 12)))
    ts.attention(entries.matrix(), query, key, value)
    ts.sddmm(entries.matrix(), left := query.float(), right := key.float())
    assert {each.data_ptr() for each in (query, key, value, left, right)} <= operands


def test_a_repeated_product_still_records_and_casts(torch):
    A, X = ts.from_coo([0], [0], np.float32([2])), torch.ones(1, 2)
    assert (A @ X).tolist() == (A @ X).tolist() == [[2, 2]]
    learnt = X.clone().requires_grad_()
    (A @ learnt).square_().sum().backward()
    assert learnt.grad.tolist() == [[8, 8]]
    with torch.autocast("cpu", torch.bfloat16):
        assert (A @ X).dtype == torch.bfloat16
    assert (A.T @ (3 * X)).tolist() == [[6, 6]]
