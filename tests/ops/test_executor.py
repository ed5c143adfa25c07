"""Which back end an operand gets, and which kernels it finds there."""

import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.backends import contract
from tilesparse.backends.cpu.kernels import CpuKernels
from tilesparse.backends.portable.kernels import PortableKernels
from tilesparse.frameworks.numpy import adapter as numpy
from tilesparse.ops import executor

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
    monkeypatch.setattr(executor, "_is_installed", lambda package: package in ("torch", installed))
    monkeypatch.setattr(executor, "_suits_triton", lambda device: device != "cuda:2")
    on = executor.executor_on(numpy, device, forced)
    assert (on.backend, on.model) == expected


@pytest.mark.parametrize(("device", "advice"), [("cpu", "torch triton$"), ("npu:0", "torch triton-ascend$")])
def test_a_forced_triton_that_is_missing_says_what_to_install(monkeypatch, device, advice):
    monkeypatch.setattr(executor, "_is_installed", lambda package: package == "torch")
    with pytest.raises(ValueError, match=f"pip install {advice}"):
        executor.executor_on(numpy, device, "triton")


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
    torch, forced, executor_on = pytest.importorskip("torch"), [], executor.executor_on
    monkeypatch.setattr(executor, "executor_on", lambda *args: forced.append(args[2]) or executor_on(*args))
    values, x = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    with ts.use_backend("portable"):
        y = ts.from_coo([0, 0], [0, 1], values) @ x
    y.backward()
    assert forced == ["portable"] * 3


def test_integers_and_complex_numbers_have_their_own_kernels_under_any_back_end():
    with ts.use_backend("portable"):
        P = ts.plan(ts.from_coo([0, 0], [0, 1], [2, 3]), strategy="tiles")
        assert ((P @ np.array([2**53, 1])).tolist(), (P @ np.array([1j, 1])).tolist()) == ([2**54 + 3], [3 + 2j])


def test_a_matrix_on_the_host_is_planned_for_a_forced_triton_without_a_device(monkeypatch):
    monkeypatch.setattr(executor, "_is_installed", lambda package: False)
    with ts.use_backend("triton"):
        assert ts.plan(ts.from_coo([0, 0], [0, 1])).stats.model == "hopper"
        with pytest.raises(ValueError, match="pip install"):
            ts.plan(ts.from_coo([0, 0], [0, 1]), tune=True)


def test_a_kernel_that_a_back_end_lacks_is_the_portable_one(monkeypatch):
    calls, portable = [], PortableKernels.edge_dot
    monkeypatch.delattr(CpuKernels, "edge_dot")
    monkeypatch.setattr(PortableKernels, "edge_dot", staticmethod(lambda *args: calls.append(1) or portable(*args)))
    for name in ("portable", "messages"):  # Each executor looks its kernels up once.
        monkeypatch.setitem(vars(executor.HOST), name, None)
        del vars(executor.HOST)[name]
    A, x = ts.from_coo([0, 1], [1, 1]), np.array([[1.0, 2], [3, 4]])
    assert (ts.sddmm(A, x, x).tolist(), ts.edge_softmax(A, x[0]).tolist(), calls) == ([11, 25], [1, 1], [1])


@pytest.mark.parametrize("backend", ["cpu", "portable", pytest.param("triton", marks=pytest.mark.triton)])
def test_a_back_end_defines_no_name_outside_the_contract(backend):
    """mypy checks a kernel against the contract by its name, so a misspelt one would silently never run."""
    if backend == "triton":
        pytest.importorskip("triton")
    families = [family for name, family in vars(contract).items() if name.endswith("Kernels")]
    declared = {name for family in families for name in vars(family)}
    assert [
        name
        for name in vars(PortableKernels if backend == "portable" else executor._import_kernels(backend))
        if name not in declared and name[0] != "_"
    ] == []


def test_spgemm_falls_back_where_no_kernel_compiles_and_not_for_a_passing_fault(monkeypatch):
    def runs_ptx(outcome):
        trial = mock.Mock(side_effect=[outcome])
        monkeypatch.setitem(sys.modules, "tilesparse.backends.cuda.launch", SimpleNamespace(try_a_kernel=trial))
        return executor._runs_ptx.__wrapped__("cuda:0")

    torch = pytest.importorskip("torch")
    assert runs_ptx(True)
    with pytest.warns(UserWarning, match="portable kernels: no PTX"):
        assert not runs_ptx(RuntimeError("no PTX"))
    with pytest.raises(torch.OutOfMemoryError):
        runs_ptx(torch.OutOfMemoryError())
