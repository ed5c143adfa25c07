"""Which back end an operand gets."""

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.frameworks.numpy import adapter as numpy
from tilesparse.ops import executor as backend

NVIDIA, ASCEND = "triton.backends.nvidia", "triton.backends.ascend"


@pytest.mark.parametrize(
    ("device", "installed", "forced", "expected"),
    [
        ("cpu", NVIDIA, None, ("cpu", "cpu")),
        ("cpu", None, "portable", ("portable", "portable")),
        ("cuda:1", NVIDIA, None, ("triton", "hopper")),
        ("cuda:1", NVIDIA, "portable", ("portable", "portable")),
        ("cuda:2", NVIDIA, None, ("portable", "portable")),
        ("cuda:0", None, None, ("portable", "portable")),
        ("npu:0", ASCEND, None, ("triton", "ascend")),
        ("npu:0", NVIDIA, None, ("portable", "portable")),
        ("ascend", ASCEND, None, ("portable", "portable")),
        ("mps:0", NVIDIA, None, ("portable", "portable")),
    ],
)
def test_the_device_and_what_is_installed_choose_the_back_end(monkeypatch, device, installed, forced, expected):
    pytest.importorskip("torch")
    monkeypatch.setattr(backend, "_is_installed", lambda package: package in ("torch", installed))
    monkeypatch.setattr(backend, "_suits_triton", lambda device: device != "cuda:2")
    place = backend.place_on(numpy, device, forced)
    assert (place.backend, place.model) == expected


@pytest.mark.parametrize(("device", "advice"), [("cpu", "torch triton$"), ("npu:0", "torch triton-ascend$")])
def test_a_forced_triton_that_is_missing_says_what_to_install(monkeypatch, device, advice):
    monkeypatch.setattr(backend, "_is_installed", lambda package: package == "torch")
    with pytest.raises(ValueError, match=f"pip install {advice}"):
        backend.place_on(numpy, device, "triton")


@pytest.mark.triton
def test_triton_takes_host_memory_only_in_its_interpreter(monkeypatch):
    pytest.importorskip("triton")
    A, x = ts.from_coo([0, 0], [0, 1]), np.float32([1, 2])
    with ts.use_backend("triton"):
        assert (A @ x).tolist() == [3]
        monkeypatch.setattr("tilesparse.backends.triton.launch.INTERPRETED", False)
        with pytest.raises(ValueError, match="TRITON_INTERPRET=1"):
            A @ x


def test_a_backward_pass_keeps_the_back_end_of_its_product(monkeypatch):
    torch, places, place_on = pytest.importorskip("torch"), [], backend.place_on
    monkeypatch.setattr(backend, "place_on", lambda *args: places.append(args[2]) or place_on(*args))
    values, x = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    with ts.use_backend("portable"):
        y = ts.from_coo([0, 0], [0, 1], values) @ x
    y.backward()
    assert places == ["portable"] * 3


def test_integers_and_complex_numbers_have_their_own_kernels_under_any_back_end():
    with ts.use_backend("portable"):
        P = ts.plan(ts.from_coo([0, 0], [0, 1], [2, 3]), strategy="tiles")
        assert ((P @ np.array([2**53, 1])).tolist(), (P @ np.array([1j, 1])).tolist()) == ([2**54 + 3], [3 + 2j])


def test_a_matrix_on_the_host_is_planned_for_a_forced_triton_without_a_device(monkeypatch):
    monkeypatch.setattr(backend, "_is_installed", lambda package: False)
    with ts.use_backend("triton"):
        assert ts.plan(ts.from_coo([0, 0], [0, 1])).stats.model == "hopper"
        with pytest.raises(ValueError, match="pip install"):
            ts.plan(ts.from_coo([0, 0], [0, 1]), tune=True)
