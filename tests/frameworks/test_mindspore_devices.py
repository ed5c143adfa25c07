"""Choosing MindSpore's device, the commands that do so, and the example."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import tilesparse as ts
from tilesparse.cli import main

pytestmark = pytest.mark.mindspore

EXAMPLE = Path(__file__).parents[2] / "examples" / "mindspore_gcn.py"
MATRIX = "gen:reddit@0.002"


@pytest.fixture
def command(ms, capsys):
    """A command's exit status, with its JSON or else its standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as done:
            main([*arguments, "--json"])
        out, err = capsys.readouterr()
        return done.value.code, err if done.value.code else json.loads(out)

    return run


@pytest.fixture
def machine(ms, monkeypatch):
    """Two NPUs that nothing has used, behind a `set_device` that changes the target even when it refuses."""
    from tilesparse.frameworks.mindspore import devices as mindspore_devices

    state = SimpleNamespace(target="Ascend", device_id=0, chosen=None, started=False)

    def set_device(target, device_id=0):
        state.target = target
        if state.chosen not in (None, (target, device_id)):
            raise RuntimeError("The 'mindspore.set_device' can not be modified.")
        state.chosen, state.device_id = (target, device_id), device_id

    monkeypatch.setattr(ms, "set_device", set_device)
    monkeypatch.setattr(ms, "get_current_device", lambda: state)
    monkeypatch.setattr(mindspore_devices, "current_device", lambda: state.target.lower())
    monkeypatch.setattr(mindspore_devices, "_count", {"cpu": 1, "ascend": 2, "gpu": 0}.get)
    monkeypatch.setattr("tilesparse.frameworks.mindspore.private.has_started", lambda target: state.started)
    return state


def place(device):
    return ts.from_coo([0], [0]).to(device, framework="mindspore").device


@pytest.mark.parametrize("device", ["ascend", "Ascend", "npu", "ascend:0", "gpu"])
def test_a_missing_device_says_what_to_install_and_leaves_the_cpu_usable(ms, capfd, device):
    with pytest.raises(ValueError, match="CUDA" if device == "gpu" else "driver.*CANN"):
        place(device)
    assert capfd.readouterr().err == ""
    assert (place("cpu"), (ts.from_coo([0], [0]) @ (ms.Tensor([2.0]) + 1)).item()) == ("CPU", 3)


@pytest.mark.parametrize("device", ["tpu", "ascend:x", "ascend:-1", "", 0])
def test_an_unknown_device_is_named(ms, device):
    with pytest.raises(ValueError, match="device must be 'cpu', 'ascend' or 'gpu'"):
        place(device)


def test_a_device_is_selected_while_that_is_possible(machine):
    assert (place("npu"), machine.chosen) == ("Ascend", None)
    assert (place("ascend:1"), place("ascend"), machine.chosen) == ("Ascend", "Ascend", ("Ascend", 1))
    with pytest.raises(ValueError, match="there are 2"):
        place("ascend:2")


def test_a_refused_device_leaves_the_chosen_one(machine):
    assert place("cpu") == "CPU"
    with pytest.raises(ValueError, match=r"keeps to cpu:0 .* mindspore.set_device\('Ascend', 0\)"):
        place("ascend")
    assert machine.target == "CPU"


def test_a_process_that_runs_on_an_npu_is_not_moved_to_the_cpu(machine):
    machine.started = True
    with pytest.raises(ValueError, match="keeps to ascend:0"):
        place("cpu")
    assert machine.target == "Ascend"


@pytest.mark.parametrize("backend", ["cpu", "portable"])
@pytest.mark.parametrize("options", [["--dtype", "float16", "--tune"], ["--dtype", "bfloat16"], []])
def test_run_takes_the_product_in_mindspore(command, monkeypatch, backend, options):
    monkeypatch.setenv("TILESPARSE_BACKEND", backend)
    status, report = command("run", MATRIX, "--framework", "mindspore", "--device", "cpu", "--width", "16", *options)
    assert status == 0, report
    assert [report["product"][key] for key in ("framework", "device", "backend")] == ["mindspore", "cpu", backend]
    assert (report["check"]["passed"], report["plan"]["tuned"]) == (True, "--tune" in options)
    assert report["product"]["dtype"] == (options[1] if options else "float32")


def test_run_on_ascend_gets_the_portable_back_end(command, as_ascend):
    status, report = command("run", MATRIX, "--device", "ascend", "--dtype", "float16", "--width", "16")
    assert status == 0, report
    assert [report["product"][key] for key in ("framework", "device", "backend")] == ["mindspore", "ascend", "portable"]


def test_run_without_an_npu_says_what_to_install(command):
    status, message = command("run", MATRIX, "--framework", "mindspore", "--device", "ascend", "--dtype", "float16")
    assert (status, message.count("\n"), "CANN" in message) == (1, 1, True)


def test_doctor_reports_both_devices_and_warns_of_numpy_2(command, monkeypatch):
    monkeypatch.setattr("numpy.__version__", "1.26.4")
    report = command("doctor")[1]
    places = {place["device"]: place for place in report["devices"] if place["framework"] == "mindspore"}
    assert (places["cpu"]["backend"], places["ascend"]["backend"], report["warnings"]) == ("cpu", None, [])
    assert "CANN" in places["ascend"]["problem"]
    monkeypatch.setattr("numpy.__version__", "2.4.0")
    assert "numpy<2" in command("doctor")[1]["warnings"][0]


def test_a_fresh_process_needs_mindspore_only_when_asked_and_never_pytorch(ms, fresh_python):
    printed = fresh_python(f"""
        import sys
        import tilesparse as ts
        from tilesparse.cli import main

        ts.from_coo([0], [0]) @ [1.0]
        print("mindspore" in sys.modules)
        import mindspore
        print((mindspore.Tensor([2.0]) @ ts.from_coo([0], [0], [3.0])).item())
        try:
            main(["run", "{MATRIX}", "--framework", "mindspore", "--dtype", "bfloat16", "--width", "16"])
        finally:
            print("torch" in sys.modules)
    """).splitlines()
    assert (printed[:2], printed[-1]) == (["False", "6.0"], "False")
    assert "passed against SciPy" in printed[-2]


def test_the_example_learns_cora(ms, data_dir):
    arguments = [sys.executable, EXAMPLE, data_dir / "graphs" / "cora.npz", "--device", "cpu"]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"test accuracy ([\d.]+)%", done.stdout)[1]) >= 79


def test_a_product_must_fit_the_npus_memory_and_not_the_hosts(ms, monkeypatch):
    from tilesparse.frameworks.mindspore import adapter

    monkeypatch.setattr(ms.hal, "get_device_properties", lambda number: SimpleNamespace(total_memory=12345))
    assert adapter.capacity("ascend") == 12345 != adapter.capacity("cpu")
