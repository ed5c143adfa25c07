import numpy as np
import pytest

from tilesparse import Plan, use_backend
from tilesparse.cli.bench import dense_products, races, spgemm
from tilesparse.cli.bench.peers import Peers, catalog
from tilesparse.cli.bench.planning import break_even
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Contenders, Mean, Race, run_race, summarise
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.suites import gather_suites
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError

SETTINGS = Settings(widths=(32,), seconds=0)
SCIPY_ALONE = Peers({"scipy": "1"}, {})
WITH_IDLE = Peers({"scipy": "1", "idle": "1"}, {})


@pytest.fixture
def problem():
    return load_problem(Source("gen:mycielskian7"), "float32")


def fix_times(monkeypatch, times):
    monkeypatch.setattr(races, "median_times", lambda calls, **options: {name: times[name] for name in calls})


@pytest.mark.parametrize(("op", "width"), [("spmm", 32), ("spmv", 1)])
def test_every_figure_of_a_race_follows_from_its_times(problem, monkeypatch, op, width):
    fix_times(monkeypatch, {"planned, numpy": 1.0, "unplanned, numpy": 8.0, "scipy": 4.0})
    monkeypatch.setattr(dense_products, "time_planning", lambda build, width, own: (own.plan(build(), width), 10))
    [race] = dense_products.measure(op, problem, Settings(widths=(width,)), SCIPY_ALONE)
    assert (race.computation, race.shape, race.nnz, race.width) == (op, (95, 95), 1510, width)
    assert (race.peers, race.ratios) == ({"scipy": 4}, {"planned, numpy": 4, "unplanned, numpy": 0.5})
    assert (race.planning.seconds, race.planning.break_even_peer, race.planning.break_even_unplanned) == (10, 4, 2)


def test_a_plan_that_is_no_faster_never_breaks_even():
    assert break_even(1, planned=2, other=2) is None


def test_a_device_plans_once_for_all_widths_beyond_one_pass(problem):
    pytest.importorskip("torch")
    settings = Settings(widths=(32, 128, 256), backend="portable", seconds=0)
    with use_backend("portable"):
        narrow, wide, wider = dense_products.planned_products("spmm", problem, settings)
    assert narrow.planned is not wide.planned is wider.planned
    assert wider.operand.shape == (95, 256)


def test_a_peer_races_in_the_quickest_of_its_forms_that_work(monkeypatch):
    def exhausted():
        raise MemoryError

    fix_times(monkeypatch, {"ours": 1.0, "slow": 3.0, "quick": 2.0, "peer": 2.0})
    forms = {"slow": int, "broken": exhausted, "quick": int}
    contenders = Contenders({"ours": int}, {"peer": forms, "greedy": {"only": exhausted}, "unable": {}})
    contenders.check("matrix", bool, bool)
    race = run_race("matrix", "product", contenders, SETTINGS)
    assert race.peer_forms == {"peer": "quick"}
    assert race.peers_dropped == {
        "peer, broken": "out of memory",
        "greedy": "out of memory",
        "unable": "it does not take this matrix",
    }


def test_a_race_needs_a_peer():
    with pytest.raises(ValueError, match=r"no peer can take the product of matrix in float32: .*its reason"):
        run_race("matrix", "product", Contenders({"ours": int}, {}, {"peer": "its reason"}), SETTINGS)


def test_a_wrong_result_of_ours_stops_the_benchmark(problem, monkeypatch):
    monkeypatch.setattr(Plan, "__matmul__", lambda plan, operand: np.zeros_like(operand))
    with pytest.raises(WrongResultError, match=r"gen:mycielskian7 \(planned, numpy\)"):
        list(dense_products.measure("spmm", problem, SETTINGS, SCIPY_ALONE))


@pytest.mark.parametrize("op", ["spmm", "spmv", "spgemm"])
def test_a_peer_with_a_wrong_result_is_left_out_and_named(problem, monkeypatch, op):
    for table in (catalog._DENSE, catalog._SPGEMM_ON_HOST):
        monkeypatch.setitem(table, "idle", lambda left, right: {"lazy": lambda: right})
    if op == "spgemm":
        race = spgemm.measure(problem, SETTINGS, WITH_IDLE)
    else:
        [race] = dense_products.measure(op, problem, SETTINGS, WITH_IDLE)
    assert list(race.peers) == ["scipy"]
    assert "the result is wrong" in race.peers_dropped["idle"]


def test_a_peer_on_a_device_may_be_inexact_but_not_wrong(problem, monkeypatch):
    pytest.importorskip("torch")

    def scaled(factor):
        return lambda *inputs: {"scaled": lambda: factor * catalog.device.gather_forms(*inputs)["index_add"]()}

    monkeypatch.setitem(catalog._DENSE, "gather", scaled(1.04))
    monkeypatch.setitem(catalog._DENSE, "wrong", scaled(1.06))
    settings, peers = Settings(widths=(32,), backend="portable", seconds=0), Peers({"gather": "1", "wrong": "1"}, {})
    with use_backend("portable"):
        [race] = dense_products.measure("spmm", problem, settings, peers)
    assert (list(race.peers), list(race.peers_dropped)) == (["gather"], ["wrong"])


def test_a_summary_has_the_geometric_mean_and_shows_the_loss():
    ratios = {"good": 8, "bad": 0.5}
    cases = [Race(name, "spmm", {}, {"planned": ratio}, {}, {}, {}, width=32) for name, ratio in ratios.items()]
    assert summarise(cases) == {"spmm": {"planned": Mean(pytest.approx(2), 0.5, "bad, width 32", losses=1, cases=2)}}


def test_a_folder_is_a_suite_unless_it_is_one_matrix(tmp_path):
    for name in ["many/b.npz", "many/a.mtx", "many/README.md", "many/.hidden", "one/g_csr_crow_indices.bin"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("0 1\n")
    sources = [Source(str(tmp_path / "many")), Source(str(tmp_path / "one")), Source("gen:hub@2")]
    suites = gather_suites(sources)
    assert {name: [source.name for source in members] for name, members in suites.items()} == {
        f"{tmp_path}/many/": ["a.mtx", "b.npz"],
        "given": ["one", "gen:hub@2"],
    }
