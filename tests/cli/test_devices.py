"""The commands on other back ends than the CPU's."""

import pytest

from tilesparse.backends.portable.products import spmm

torch = pytest.importorskip("torch")

QUICK = ["--width", 32, "--seconds", 0]


@pytest.fixture
def portable(monkeypatch):
    monkeypatch.setenv("TILESPARSE_BACKEND", "portable")


@pytest.mark.parametrize("name", ["run", "bench", "prepare --output a.plan"])
def test_a_missing_device_stops_a_command_before_it_starts(command, name):
    assert "pip install torch-npu" in command.error(*name.split(), "gen:reddit", "--device", "npu")


def test_run_says_which_back_end_multiplied(command, portable):
    report = command.json("run", "gen:mycielskian8", "--framework", "torch", "--dtype", "float16", "--tune")
    assert (report["product"]["backend"], report["plan"]["model"]) == ("portable", "portable")
    assert "portable, on cpu" in command.text("run", "a.mtx")


def test_bench_races_a_plain_gather(command, portable):
    suite = command.json("bench", "gen:mycielskian8", "--strategy", "tiles", *QUICK)["suites"]["given"]
    [case] = suite["cases"]
    ratio = case["peers"]["gather"] / case["ours"]["planned, torch"]
    assert (case["planning"]["tile_share"], case["ratios"]["planned, torch"]) == (1, ratio)
    assert suite["summary"]["spmm"]["planned, torch"]["geometric_mean"] == pytest.approx(ratio)
    assert case["sizes"]["peak memory"] > 191 * 32 * 4  # the result
    assert "portable on cpu" in command.text("bench", "a.mtx", "--dtype", "float16", *QUICK)


def test_bench_times_no_wrong_result(command, portable, monkeypatch):
    right = spmm.BatchedMatrix.multiply
    monkeypatch.setattr(spmm.BatchedMatrix, "multiply", lambda *args: right(*args) * 1.001)
    assert "among a sample of its rows" in command.error("bench", "gen:mycielskian8", *QUICK)


def test_doctor_says_why_a_device_has_no_back_end(command):
    places = {(place["framework"], place["device"]): place for place in command.json("doctor")["devices"]}
    assert places["torch", "cpu"]["backend"] == "cpu"
    assert "pip install torch-npu" in places["torch", "npu"]["problem"]
