"""`tilesparse bench` on the CPU."""

import pytest

QUICK = ["--width", 32, "--seconds", 0]


def test_bench_compares_each_case_with_its_fastest_peer(command):
    report = command.json("bench", "gen:mycielskian7", "a.mtx", *QUICK)
    assert {*report["peers"], *report["absent"]} == {"scipy", "torch.sparse", "embedding_bag", "mkl"}
    cases = report["suites"]["given"]["cases"]
    assert [(case["matrix"], case["nnz"]) for case in cases] == [("gen:mycielskian7", 1510), ("a.mtx", 3)]
    for case in cases:
        assert case["peers"].keys() == report["peers"].keys()
        assert case["ratios"] == {name: min(case["peers"].values()) / ours for name, ours in case["ours"].items()}


def test_every_product_has_the_same_report(command):
    reports = [command.json("bench", "a.mtx", "--op", op, "--seconds", 0) for op in ("spmm", "spmv", "spgemm")]
    for report in reports:
        assert list(report) == ["op", "host", "device", "threads", "settings", "peers", "absent", "suites"]
        suite = report["suites"]["given"]
        assert suite["cases"][0].keys() == reports[0]["suites"]["given"]["cases"][0].keys()
        assert suite["summary"][report["op"]].keys() == suite["cases"][0]["ours"].keys()


def test_bench_prints_its_tables(command):
    text = command.text("bench", ".", *QUICK)
    for words in ["a.mtx", "peers, in ms", "against the fastest peer", "break even"]:
        assert words in text


@pytest.mark.parametrize(("dtype", "frameworks"), [("float16", ["numpy", "torch"]), ("bfloat16", ["torch"])])
def test_half_types_race_the_peers_that_have_them(command, dtype, frameworks):
    pytest.importorskip("torch")
    [case] = command.json("bench", "gen:mycielskian7", "--dtype", dtype, *QUICK)["suites"]["given"]["cases"]
    assert list(case["ours"]) == [f"{kind}, {each}" for kind in ("planned", "unplanned") for each in frameworks]
    assert "embedding_bag" in case["peers"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--symmetric", "are for matrix files"),
        ("gen:reddit missing.npz", "missing.npz: No such file"),
        ("--seconds nan", "--seconds must be"),
        ("--op spmv --width 2", "--width must be 1"),
        ("--op spgemm --tune", "takes none"),
        ("--op spmv --dtype float16", "is for float32 and float64"),
    ],
)
def test_a_bad_benchmark_is_refused_before_it_starts(command, arguments, message):
    assert message in command.error("bench", *arguments.split())


def test_the_help_says_where_the_other_benchmarks_are(command):
    assert "is not one of" in command.usage("bench", "--op", "train")
    assert "python -m benchmarks" in " ".join(command.text("bench", "--help").split())
