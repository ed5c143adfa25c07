import importlib.util
import sys

import pytest

import tilesparse as ts
from tilesparse.bench import planning, process, start

QUICK = ["--width", 32, "--seconds", 0]


def test_bench_compares_each_case_with_its_fastest_peer(command):
    report = command.json("bench", "gen:mycielskian7", "a.mtx", "--against", "rows", *QUICK)
    assert {*report["peers"], *report["absent"]} == {"scipy", "torch.sparse", "embedding_bag", "mkl"}
    cases = report["suites"]["given"]["cases"]
    assert [(case["matrix"], case["nnz"]) for case in cases] == [("gen:mycielskian7", 1510), ("a.mtx", 3)]
    for case in cases:
        assert case["peers"].keys() == report["peers"].keys()
        assert list(case["forced"]) == ["rows"]
        for ours in case["ours"].values():
            assert ours["planned_ratio"] == min(case["peers"].values()) / ours["planned"]


@pytest.mark.parametrize("values", ["pattern", "gcn"])
def test_a_matrix_without_free_values_races_unweighted_sums_too(command, values):
    pytest.importorskip("torch")
    report = command.json("bench", "gen:mycielskian7", "--values", values, "--against", "unordered", *QUICK)
    [case] = report["suites"]["given"]["cases"]
    assert (list(case["forced"]), case["peers_dropped"]) == (["unordered", "weighted"], {})
    assert ("dgl" in case["peers"]) == ("dgl" not in report["absent"])


def test_bench_prints_its_tables(command):
    text = command.text("bench", ".", "--against", "rows", *QUICK)
    for words in ["a.mtx", "peers, in ms", "against the fastest peer", "against strategy rows", "largest plan"]:
        assert words in text


@pytest.mark.parametrize(("dtype", "frameworks"), [("float16", ["numpy", "torch"]), ("bfloat16", ["torch"])])
def test_half_types_race_the_peers_that_have_them(command, dtype, frameworks):
    pytest.importorskip("torch")
    [case] = command.json("bench", "gen:mycielskian7", "--dtype", dtype, *QUICK)["suites"]["given"]["cases"]
    assert list(case["ours"]) == frameworks
    assert "embedding_bag" in case["peers"]


def test_planning_is_measured_at_two_sizes_in_fresh_processes(command, monkeypatch):
    monkeypatch.setattr(planning, "GROWTH_PAIRS", [("gen:hub@0.01", "gen:hub@0.1")])
    report = command.json("bench", "--op", "plan", *QUICK)
    assert report["growth"][0]["entries"] == pytest.approx(10, rel=0.02)
    for cost in report["costs"]:
        assert cost["nnz"] < cost["planning_peak_bytes"] < cost["process_peak_bytes"]


def test_a_failure_in_the_fresh_process_is_passed_on(command):
    assert "scale must be above 0" in command.error("bench", "--op", "plan", "gen:hub@0")


def test_every_start_is_a_run_with_the_same_private_kernel_cache(command, monkeypatch):
    caches = []

    def run_module(module, arguments, environment):
        caches.append(environment["NUMBA_CACHE_DIR"])
        # One real run, on the shared cache, because compiling everything afresh is slow.
        return process.run_module(module, arguments) if len(caches) == 1 else None

    monkeypatch.setattr(start, "run_module", run_module)
    text = command.text("bench", "--op", "start", *QUICK)
    assert "small.mtx" in text
    assert "A tiny product" in text
    assert caches == [caches[0]] * 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--op plan --against rows", "--against is for --op spmm"),
        ("--suite large --symmetric", "are for matrix files"),
        ("gen:reddit missing.npz", "missing.npz: No such file"),
        ("--seconds nan", "--seconds must be"),
    ],
)
def test_a_bad_benchmark_is_refused_before_it_starts(command, arguments, message):
    assert message in command.error("bench", *arguments.split())


@pytest.mark.parametrize(
    ("op", "names"), [("aggregate", ["sum", "mean", "max"]), ("sddmm", ["sddmm"]), ("edge_softmax", ["softmax"])]
)
def test_a_message_passing_operator_races_its_peers(command, op, names):
    pytest.importorskip("torch_geometric")
    suite = command.json("bench", "a.mtx", "--op", op, "--width", 6, "--seconds", 0)["suites"]["given"]
    assert (
        [case["computation"] for case in suite["cases"]]
        == list(suite["summary"])
        == [f"{name}, width 6" for name in names]
    )
    for case in suite["cases"]:
        assert case["ratios"]["planned, numpy"] == min(case["peers"].values()) / case["ours"]["planned, numpy"]


def test_attention_races_dgl_and_no_wrong_result_is_timed(command, monkeypatch):
    if not importlib.util.find_spec("dgl"):
        pytest.skip("DGL is not installed: see docs/commands.md")
    from tilesparse.backends.cpu.messages import attention

    arguments, right = ["bench", "gen:mycielskian5", "--op", "attention", "--seconds", 0], attention.pull
    assert "additive" in command.text(*arguments)
    monkeypatch.setattr(attention, "pull", lambda *args: tuple(1.001 * each for each in right(*args)))
    assert "differ" in command.error(*arguments)


def test_structure_races_scipy_and_dgl_and_no_wrong_result_is_timed(command, monkeypatch):
    arguments = ["bench", "gen:mycielskian5", "--op", "structure", "--seconds", 0]
    report = command.json(*arguments)
    names = set(report["suites"]["given"]["summary"])
    assert {"COO to CSR", "transpose", "submatrix, a fifth"} <= names
    assert ({"bfs", "sample and block"} <= names) == ("dgl" in report["peers"])
    monkeypatch.setattr("tilesparse.bench.structure_cases.submatrix", lambda A, rows, cols: ts.slice_rows(A, rows))
    assert "differ" in command.error(*arguments)


def test_training_races_dgl_and_pyg_and_no_wrong_model_is_timed(command, monkeypatch):
    if not importlib.util.find_spec("dgl"):
        pytest.skip("DGL is not installed: see docs/commands.md")
    arguments = ["bench", "gen:mycielskian5", "--op", "train", "--seconds", 0]
    text = command.text(*arguments)
    assert all(name in text for name in ("GCN", "GraphSAGE", "GAT", "sampled epoch", "small graphs"))
    monkeypatch.setitem(sys.modules["tilesparse.dgl.relation"].NORMS, "both", (-0.5, 0))
    assert "the losses of dgl" in command.error(*arguments)
