import subprocess
import sys
from pathlib import Path

import pytest

import tilesparse as ts

torch = pytest.importorskip("torch")


def test_matrices_and_products_on_a_simulated_device():
    if not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this PyTorch cannot define a device in Python")
    command = [sys.executable, "-m", "pytest", "-q", "--no-skips", Path(__file__).with_name("on_simulated_device.py")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("kind", "advice"), [("cuda", "a CUDA build of PyTorch"), ("npu", "pip install torch-npu")])
def test_a_missing_device_is_an_error_that_says_what_to_install(entries, monkeypatch, kind, advice):
    if hasattr(torch, kind):
        monkeypatch.setattr(getattr(torch, kind), "is_available", lambda: False)
    for call in (lambda: entries.matrix().to(kind), lambda: ts.plan(entries.matrix(), device=f"{kind}:0")):
        with pytest.raises(ValueError, match=advice):
            call()


@pytest.mark.parametrize("device", ["tpu", "cuda:first", "cpu:1", "nn", "meta", 3, ""])
def test_a_name_that_is_no_device_is_refused(entries, device):
    with pytest.raises(ValueError, match="device must be"):
        entries.matrix().to(device)
