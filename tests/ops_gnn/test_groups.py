"""Groups, against PyTorch's functions applied to one group at a time."""

import math
from functools import partial

import pytest

torch = pytest.importorskip("torch")

from tilesparse import ops_gnn  # noqa: E402

pytestmark = pytest.mark.usefixtures("backend")
T, close = torch.tensor, partial(torch.testing.assert_close, equal_nan=True)
INDEX = T([3, 0, 3, 1, 0, 3, 5, 5])  # Groups 2, 4 and 6 are empty, and 1 has one item.


def numbers(*, special):
    src = torch.randn(8, 5, dtype=torch.float64)
    if special:
        src[0, 0], src[1, 1], src[6:, 2], src[2, 3], src[3, 4] = math.inf, -math.inf, -math.inf, math.nan, math.inf
    return src


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_normalisation_is_pytorchs_within_each_group(name, special):
    src, function = numbers(special=special), getattr(ops_gnn, f"scatter_{name}")
    expected = src.clone()
    for group in range(6):
        expected[group == INDEX] = getattr(torch, name)(src[group == INDEX], 0)
    close(function(src, INDEX), expected)
    close(function(src.T, INDEX.int(), -1, 9), expected.T)
    if name == "softmax":
        order = INDEX.argsort(stable=True)
        close(ops_gnn.edge_softmax(src[order], T([0, 2, 3, 3, 6, 6, 8])), expected[order])


@pytest.mark.filterwarnings("ignore:std.*degrees of freedom")
@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize(
    ("name", "options"), [("logsumexp", {}), ("std", {"unbiased": True}), ("std", {"unbiased": False})]
)
def test_a_reduction_is_pytorchs_of_each_group(name, options, special):
    src, function = numbers(special=special), partial(getattr(ops_gnn, f"scatter_{name}"), **options)
    expected = torch.stack([getattr(torch, name)(src[group == INDEX], 0, **options) for group in range(7)])
    close(function(src, INDEX), expected[:6])
    close(function(src.T, INDEX, 1, 7), expected.T)


def test_segments_may_start_late_and_be_written_to_a_view():
    src, out = T([50.0, 0.0, 0.0, 3.0], dtype=torch.float16), torch.zeros(3, 2, dtype=torch.float16)[:, 0]
    assert ops_gnn.segment_logsumexp(src, T([1, 3, 3, 4], dtype=torch.int32), out) is out
    close(out, T([math.log(2), -math.inf, 3], dtype=torch.float16))
    assert ops_gnn.segment_logsumexp(src, T([4])).shape == (0,)
    assert ops_gnn.segment_reduce(src, offsets=T([0, 2, 2, 4], dtype=torch.int32), reduce="max").tolist() == [50, 0, 3]


def test_the_gradients_are_right():
    def every(src):
        return (
            ops_gnn.scatter_softmax(src, INDEX),
            ops_gnn.scatter_log_softmax(src, INDEX),
            ops_gnn.scatter_logsumexp(src, INDEX)[[0, 1, 3, 5]],
            ops_gnn.scatter_std(src, INDEX)[[0, 3, 5]],
            ops_gnn.segment_logsumexp(src, T([1, 3, 3, 8]))[[0, 2]],
            ops_gnn.edge_softmax(src, T([0, 3, 3, 8])),
        )

    assert torch.autograd.gradcheck(every, numbers(special=False).requires_grad_(), fast_mode=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops_gnn.scatter_softmax(x, T([0, 2]), dim_size=2), ValueError, r"index\[1\] is 2"),
        (lambda x: ops_gnn.scatter_std(x, T([0, -1])), ValueError, r"index\[1\] is -1"),
        (lambda x: ops_gnn.scatter_logsumexp(x, T([0])), ValueError, "index must have 2 items"),
        (lambda x: ops_gnn.scatter_softmax(x.long(), T([0, 0])), TypeError, "floating-point"),
        (lambda x: ops_gnn.scatter_softmax(x.numpy(), T([0, 0])), TypeError, "src must be a PyTorch tensor"),
        (lambda x: ops_gnn.segment_logsumexp(x, T([0, 3])), ValueError, "indptr"),
        (lambda x: ops_gnn.segment_logsumexp(x, T([0, 2]), x), ValueError, "out must be like the result"),
        (lambda x: ops_gnn.edge_softmax(x, T([0, 1])), ValueError, "indptr"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2))
