"""`python -m benchmarks`, beyond what it shares with `tilesparse bench`."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilesparse as ts
from benchmarks import process, reports
from benchmarks.races import start
from benchmarks.races.planning import Cost, growth
from benchmarks.settings import Settings
from benchmarks.suites import named_suite
from tilesparse.frameworks import framework_named
from tilesparse.ops.executor import executor_on

QUICK = ["--width", 32, "--seconds", 0]


def test_it_runs_from_the_checkout(request):
    arguments = [sys.executable, "-m", "benchmarks", "--help"]
    done = subprocess.run(arguments, cwd=request.config.rootpath, capture_output=True, text=True, check=True)
    assert "Usage: python -m benchmarks" in done.stdout


def test_forced_plans_race_the_measured_one(benchmarks):
    arguments = "gen:mycielskian7", "--against", "rows", *QUICK
    [case] = benchmarks.json(*arguments)["suites"]["given"]["cases"]
    assert case["figures"]["rows over planned"] == case["ours"]["rows"] / case["ours"]["planned, numpy"]
    text = benchmarks.text(*arguments)
    assert all(words in text for words in ("against rows", "against scipy", "over floor", "costliest"))


def test_the_chart_is_drawn_from_a_report(benchmarks, request):
    pytest.importorskip("matplotlib")
    Path("report.json").write_text(benchmarks.text("a.mtx", *QUICK, "--json"))
    chart = request.config.rootpath / "scripts" / "chart"
    subprocess.run([sys.executable, chart, "report.json", "--output", "chart.svg"], check=True)
    assert all(words in Path("chart.svg").read_text() for words in ("a.mtx", "width 32"))


def test_a_named_suite_stands_beside_the_given_matrices(benchmarks, monkeypatch):
    assert [each.name for each in named_suite("controls", "spmm", Settings())["controls"]] == [
        "gen:uniform",
        "gen:stencil",
    ]
    monkeypatch.setattr("benchmarks.suites._NAMED", {"large": ["gen:mycielskian5"]})
    assert list(benchmarks.json("a.mtx", "--suite", "large", "--op", "spmv", "--seconds", 0)["suites"]) == [
        "given",
        "large",
    ]


def test_only_products_are_timed_on_another_back_end(benchmarks):
    pytest.importorskip("torch")
    with ts.use_backend("portable"):
        assert "portable on cpu" in benchmarks.text("a.mtx", *QUICK)
        assert "is for the cpu back end" in benchmarks.error("--op", "start")


@pytest.mark.parametrize("values", ["pattern", "gcn"])
def test_a_matrix_without_free_values_races_unweighted_sums_too(benchmarks, values):
    pytest.importorskip("torch")
    report = benchmarks.json("gen:mycielskian7", "--values", values, "--against", "unordered", *QUICK)
    [case] = report["suites"]["given"]["cases"]
    assert (list(case["ours"])[4:], case["peers_dropped"]) == (["unordered", "weighted"], {})
    assert ("dgl" in case["peers"]) == ("dgl" not in report["absent"])


def test_planning_is_measured_at_two_sizes_in_fresh_processes(benchmarks, monkeypatch):
    monkeypatch.setattr(reports, "GROWTH_PAIRS", [("gen:hub@0.01", "gen:hub@0.1")])
    report = benchmarks.json("--op", "plan", *QUICK)
    assert report["growth"][0]["entries"] == pytest.approx(10, rel=0.02)
    for cost in report["costs"]:
        assert cost["nnz"] < cost["planning_peak_bytes"] < cost["process_peak_bytes"]


def test_a_failure_in_the_fresh_process_is_passed_on(benchmarks):
    assert "scale must be above 0" in benchmarks.error("--op", "plan", "gen:hub@0")


def test_the_fresh_process_reads_a_file_as_the_flags_say(benchmarks):
    Path("sent.txt").write_text("0 1 1082040961\n1 0 1082155839\n")
    assert "pass --columns=0,1, or" in benchmarks.error("--op", "plan", "sent.txt")
    assert "sent.txt" in benchmarks.text("--op", "plan", "sent.txt", "--columns=0,1")


def test_each_cold_start_has_an_empty_kernel_cache_and_agrees_with_its_peer(benchmarks, monkeypatch):
    runs = []

    def run_module(module, arguments, environment):
        runs.append((arguments[0], any(Path(environment["TILESPARSE_CACHE_DIR"]).iterdir())))
        return process.run_module(module, arguments, environment)

    monkeypatch.setattr(start, "run_module", run_module)
    monkeypatch.setattr(start, "MIN_ROUNDS", 1)
    text = benchmarks.text("gen:arxiv@0.002", "--op", "start", *QUICK)
    assert "planned_product" in text
    assert "A tiny product" in text
    assert runs[3:6] == [("ten_products", False), ("ten_products", True), ("scipy_product", True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--op plan --against rows", "--against is for --op spmm"),
        ("--suite large --symmetric", "are for matrix files"),
        ("--op spmv --values gcn", "--values is for --op spmm"),
        ("--parts 2", "--parts is for"),
        ("--op structure --tune", "takes none"),
        ("--op sddmm --dtype float16", "is for float32 and float64"),
        ("--op distributed --parts 4096", "needs a thread for each rank"),
    ],
)
def test_a_bad_benchmark_is_refused_before_it_starts(benchmarks, arguments, message):
    assert message in benchmarks.error(*arguments.split())


@pytest.mark.parametrize(
    ("op", "names"),
    [
        ("aggregate", ["sum", "mean", "max"]),
        ("sddmm", ["sddmm"]),
        ("edge_softmax", ["softmax"]),
        ("graph_conv", ["graph_conv"]),
    ],
)
def test_a_message_passing_operator_races_its_peers(benchmarks, op, names):
    pytest.importorskip("torch_geometric")
    suite = benchmarks.json("a.mtx", "--op", op, "--width", 6, "--seconds", 0)["suites"]["given"]
    assert (
        [case["computation"] for case in suite["cases"]]
        == list(suite["summary"])
        == [f"{name}, width 6" for name in names]
    )
    for case in suite["cases"]:
        assert case["ratios"]["planned, numpy"] == min(case["peers"].values()) / case["ours"]["planned, numpy"]


def test_attention_races_dgl_and_no_wrong_result_is_timed(benchmarks, monkeypatch):
    if not importlib.util.find_spec("dgl"):
        pytest.skip("DGL is not installed: see docs/benchmarks.md")
    kernels = executor_on(framework_named("torch"), "cpu", None).attention
    arguments, right = ["gen:mycielskian5", "--op", "attention", "--seconds", 0], kernels.attention_backward
    assert "additive" in benchmarks.text(*arguments)
    monkeypatch.setattr(kernels, "attention_backward", lambda *args: tuple(1.001 * each for each in right(*args)))
    assert "differ" in benchmarks.error(*arguments)


def test_structure_races_scipy_and_dgl_and_no_wrong_result_is_timed(benchmarks, monkeypatch):
    arguments = ["gen:mycielskian5", "--op", "structure", "--seconds", 0]
    report = benchmarks.json(*arguments)
    names = set(report["suites"]["given"]["summary"])
    assert {"COO to CSR", "transpose", "submatrix, a fifth"} <= names
    assert ({"bfs", "sample and block"} <= names) == ("dgl" in report["peers"])
    monkeypatch.setattr("benchmarks.races.structure_cases.submatrix", lambda A, rows, cols: ts.slice_rows(A, rows))
    assert "differ" in benchmarks.error(*arguments)


def test_training_races_dgl_and_pyg_and_no_wrong_model_is_timed(benchmarks, monkeypatch):
    if not importlib.util.find_spec("dgl"):
        pytest.skip("DGL is not installed: see docs/benchmarks.md")
    arguments = ["gen:mycielskian5", "--op", "train", "--seconds", 0]
    text = benchmarks.text(*arguments)
    assert all(name in text for name in ("GCN", "GraphSAGE", "GAT", "sampled epoch", "small graphs"))
    monkeypatch.setitem(sys.modules["tilesparse.dgl.relation"].NORMS, "both", (-0.5, 0))
    assert "the losses of dgl" in benchmarks.error(*arguments)


def test_every_layer_races_dgl_and_no_wrong_one_is_timed(benchmarks, monkeypatch):
    if not importlib.util.find_spec("dgl"):
        pytest.skip("DGL is not installed: see docs/benchmarks.md")
    arguments = ["gen:mycielskian5", "--op", "layers", "--seconds", 0]
    cases = importlib.import_module("benchmarks.peers.dgl_layers").CASES
    for name in cases.keys() - {"GraphConv", "GATv2Conv", "SortPooling"}:
        monkeypatch.delitem(cases, name)
    text = benchmarks.text(*arguments)
    assert all(name in text for name in cases)
    monkeypatch.setitem(sys.modules["tilesparse.dgl.relation"].NORMS, "both", (-0.5, 0))
    assert "GraphConv: DGL's results and ours differ" in benchmarks.error(*arguments)


@pytest.mark.parametrize(
    ("op", "needs", "shown"),
    [
        ("everyday", "scipy", "A + A.T"),
        ("wrap", "scipy", "S.T @ X"),
        ("fits", "sklearn", "NMF"),
        ("top_k", "sparse_dot_topn", "top 10"),
    ],
)
def test_what_scipys_users_gain(benchmarks, op, needs, shown):
    pytest.importorskip(needs)
    assert shown in benchmarks.text("gen:mycielskian7", "--op", op, "--seconds", 0)


def test_the_cut_is_even_and_finds_the_planted_communities(benchmarks):
    [case] = benchmarks.json("gen:products@0.02", "--op", "partition")["partitions"]
    assert case["imbalance"] < 1.1
    assert case["exchanged_bytes"] < min(1.15 * case["planted_bytes"], case["given_order_bytes"])
    assert "a.mtx" in benchmarks.text("a.mtx", "--op", "partition", "--parts", 2)


def test_ranks_race_one_process(benchmarks):
    pytest.importorskip("torch")
    text = benchmarks.text("gen:mycielskian7", "--op", "distributed", "--width", 32, "--seconds", 0)
    assert "one process's time over theirs" in text
    assert "mycielskian7" in text


def test_traffic_is_counted_from_the_plan(benchmarks):
    ts.save("full.npz", ts.from_coo(*np.indices((32, 64)).reshape(2, -1)))
    options = ["--op", "traffic", "--strategy", "tiles", "--dtype", "float16", "--width", 128]
    [case] = benchmarks.json("full.npz", *options)["traffic"]
    assert case["floor"] == 2048 * 6 + 32 * 4 + (32 + 64) * 256
    assert case["unplanned"]["requested"] - case["unplanned"]["memory"] == (2048 - 64) * 256
    assert case["planned"]["requested"] == case["planned"]["memory"] < case["floor"]
    assert "counted, not measured" in benchmarks.text("full.npz", *options)


def test_growth_is_counted_per_entry():
    small = Cost("small", 100, 128, "rows", False, 1.0, 0, 1000, 0)
    large = Cost("large", 1000, 128, "rows", False, 30.0, 0, 10_000, 0)
    found = growth(small, large)
    assert (found.entries, found.time_per_entry, found.memory_per_entry) == (10, 3, 1)


def test_a_pyg_program_and_scatter_race_pyg(benchmarks, monkeypatch):
    pytest.importorskip("torch_geometric")
    monkeypatch.setattr("benchmarks.races.pyg.MODELS", ["SAGE"])
    monkeypatch.setattr("benchmarks.races.pyg._BATCHES", {"batches": (50, 200)})
    for op, computations in (("pyg", {"edge_index", "batches"}), ("scatter", {"scatter", "scatter and its gradient"})):
        cases = benchmarks.json("gen:mycielskian7", "--op", op, "--seconds", 0)["suites"]["given"]["cases"]
        assert {case["computation"] for case in cases} == computations
        assert all(set(case["peers"]) == {"torch_geometric"} for case in cases)
