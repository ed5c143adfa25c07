"""What only a real accelerator can show. `pytest tests/conformance --device cuda` collects it."""

import numpy as np
import pytest

import tilesparse as ts

pytestmark = pytest.mark.rigs(where=lambda rig: rig.device in ("cuda", "npu"))


@pytest.fixture
def product(rig):
    """A hybrid plan, an operand of small integers, and their exact product."""
    A = ts.datasets.generate("reddit", scale=0.02)
    X = np.random.default_rng(0).integers(-1, 2, (A.shape[1], 128)).astype("float32")
    P = rig.plan(A, 128, dtype="float16", strategy="hybrid")
    return P, rig.array(X, "float16"), rig.array(A.to_scipy() @ X, "float16")


def test_a_product_runs_on_the_callers_stream(rig, product):
    (P, X, expected), streams = product, rig.module.get_device_module(rig.device)
    P @ X
    late, busy = X.new_zeros(X.shape), X.new_ones(4096, 4096)
    streams.synchronize()
    with streams.stream(streams.Stream()):
        for _ in range(50):
            busy @ busy
        late.copy_(X)
        assert (P @ late).equal(expected)


@pytest.mark.rigs(where=lambda rig: (rig.backend, rig.device) == ("triton", "cuda"))
def test_a_product_and_its_gradients_never_wait_for_the_device(rig, product):
    P, X, _ = product
    values = X.new_ones(P.nnz).requires_grad_()
    for mode in ("default", "error"):
        rig.module.cuda.set_sync_debug_mode(mode)
        try:
            (P.with_values(values) @ X.requires_grad_() + P.with_values(values.detach()) @ X + P @ X).sum().backward()
        finally:
            rig.module.cuda.set_sync_debug_mode("default")
    assert values.grad.isfinite().all()


@pytest.mark.rigs(where=lambda rig: (rig.backend, rig.device) == ("triton", "cuda"))
def test_a_cuda_graph_captures_a_product(rig, product):
    (P, X, expected), graph = product, rig.module.cuda.CUDAGraph()
    P @ X
    with rig.module.cuda.graph(graph):
        Y = P @ X
    X.neg_()
    graph.replay()
    assert Y.equal(-expected)


def test_the_engines_have_joined_the_callers_stream_when_a_product_returns(rig, product):
    from tilesparse.backends.triton import launch

    (P, X, expected), streams = product, rig.module.get_device_module(rig.device)
    P @ X
    busy = X.new_ones(4096, 4096)
    streams.synchronize()
    for stream, sign in ((streams.Stream(), -1), (streams.Stream(), 2)):
        for side in vars(launch._local).values():  # The tile engine will start late.
            with streams.stream(side):
                for _ in range(50):
                    busy @ busy
        with streams.stream(stream):
            assert (P @ (sign * X)).equal(sign * expected)


@pytest.mark.rigs(where=lambda rig: (rig.backend, rig.device) == ("triton", "cuda"))
def test_a_cuda_graph_captures_both_passes_of_message_passing(rig, product):
    (P, X, _), torch = product, rig.module
    x = X.float().reshape(-1, 8, 16).requires_grad_()

    def gradient():
        return torch.autograd.grad(ts.attention(P, x, x, x) + ts.aggregate(P, x, reduce="max"), x, x.detach())[0]

    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        gradient()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        found = gradient()
    x.detach().mul_(0.5)
    graph.replay()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        assert found.equal(gradient())
