"""`scripts/check-device`, rehearsed in Triton's interpreter, and the parts of it that a rehearsal cannot judge."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.device.jobs import Job, Run, Step
from tilesparse.runtime import tuning

CHECK_DEVICE = Path(__file__).parents[2] / "scripts" / "check-device"


def check_device(*arguments):
    return subprocess.run([sys.executable, CHECK_DEVICE, *arguments], capture_output=True, text=True)


@pytest.mark.triton
def test_all_three_steps_pass_and_write_their_results(tmp_path):
    pytest.importorskip("triton")
    done = check_device("cpu", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout == "".join((tmp_path / f"{name}.txt").read_text() for name in ("check", "tune", "compare"))
    assert "is refused" not in done.stdout
    assert tuning.read(tmp_path / "tuning.json").measured_on == "Triton's interpreter"
    races = [json.loads(line) for line in (tmp_path / "compare.jsonl").read_text().splitlines()]
    assert [race["computation"] for race in races] == ["spmm", "spmm", "edge_index", "spmv", "attention", "spgemm"]
    assert {race["tuned_on"] for race in races} == {"Triton's interpreter"}


def test_a_step_that_fails_does_not_stop_the_others(tmp_path):
    done = check_device("npu", tmp_path, "--minutes", "0")
    assert (done.returncode, done.stderr) == (1, "Failed: check, tune, compare\n")
    assert "products: out of time" in (tmp_path / "compare.txt").read_text()


def test_a_job_that_crashes_or_hangs_loses_neither_its_output_nor_the_next_job(tmp_path):
    step = Step("some", Run("cpu", tmp_path, 2), 4)
    scripts = {"crash": "import os; os.abort()", "hang": "print('so far'); import time; time.sleep(99)", "last": ""}
    step.in_turn([Job(title, [sys.executable, "-c", script]) for title, script in scripts.items()])
    lines = [line.split(",")[0] for line in (tmp_path / "some.txt").read_text().splitlines()]
    assert lines == ["== crash: failed", "hang: so far", "== hang: out of time", "== last: passed"]
    assert not step.has_passed


def test_the_fit_recovers_the_costs_that_made_the_times():
    pytest.importorskip("torch")
    from benchmarks.device.fit import row_costs

    # With a unit of 2, a gather of 20 and a miss of 1.5, at 128 and 512 bytes a row.
    assert row_costs(2 * (20 + 8 + 128), 2 * (20 + 8 + 512), 2 * (20 + 8 + 2.5 * 512), 1) == (2, 20, 1.5)
    assert row_costs(5, 5, 9, 1) is None


@pytest.mark.triton
def test_the_sweep_keeps_a_quicker_shape_and_refuses_a_wrong_one(tmp_path, monkeypatch, capsys):
    pytest.importorskip("triton")
    import tilesparse as ts
    from benchmarks.device import bench, sweep

    def block():
        return tuning.tuning_of("hopper").launches["pairs"].block

    shapes = [tuning.LaunchShape(size, 4, 1, 168) for size in (512, 256, 4096)]
    monkeypatch.setattr(sweep, "candidates", lambda _: [("pairs", shapes)])
    monkeypatch.setattr(sweep, "_workloads", lambda *_: [lambda: bench.torch.ones(1) * (block() > 256)])
    monkeypatch.setattr(bench.Bench, "seconds", lambda *_: float(block()))
    with ts.use_backend("triton"):
        sweep.sweep(bench.Bench("cpu", tmp_path, is_tiny=True))
    assert tuning.read(tmp_path / "tuning.json").launches["pairs"] == shapes[0]
    assert "(256, 4, 1, 168) is refused: ValueError: the result is wrong" in capsys.readouterr().out
