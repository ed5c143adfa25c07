from types import SimpleNamespace

import numpy as np
import pytest

from tilesparse import Plan
from tilesparse.cli.bench import floor, spmm
from tilesparse.cli.bench.peers import Peers, dense
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.bench.spmm_summary import Costliest, costliest, summarise
from tilesparse.cli.bench.suites import gather_suites
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError

SOURCE = Source("gen:mycielskian7")
WORKLOAD = spmm.Workload(Settings(widths=(32,), seconds=0))
SCIPY_ALONE = Peers({"scipy": "1"}, {})


def test_every_figure_of_a_case_follows_from_its_times(monkeypatch):
    times = {"planned": 1.0, "unplanned": 8.0, "forced": 1.5, "peer": 4.0, "csr_array": 20.0}

    def race(calls, **options):
        return {key: times[key if isinstance(key, str) else key[0]] for key in calls}

    monkeypatch.setattr(spmm, "race", race)
    monkeypatch.setattr(spmm, "time_planning", lambda build, width, settings: (settings.plan(build(), width), 10))
    monkeypatch.setattr(spmm.Workload, "other_plans", lambda self, matrix, width: {"rows": matrix})
    [case] = spmm.measure(SOURCE, WORKLOAD, SCIPY_ALONE)
    assert (case.shape, case.nnz, case.width, case.fastest_peer) == ((95, 95), 1510, 32, "scipy")
    assert case.ours == {"numpy": spmm.Ours(1, 8, planned_ratio=4, unplanned_ratio=0.5)}
    assert case.forced == {"rows": spmm.Forced(1.5, 1.5)}
    cost = case.planning
    assert (cost.scipy_products, cost.break_even_peer, cost.break_even_unplanned) == (0.5, 4, 2)
    assert cost.share_of_budget == pytest.approx(cost.bytes_per_entry / (14 + 16 * 190 / 1510))


def test_a_half_type_also_races_the_same_product_in_float32(monkeypatch):
    types = {}

    def race(calls, **options):
        types.update({key: call().dtype for key, call in calls.items()})
        return dict.fromkeys(calls, 1.0)

    monkeypatch.setattr(spmm, "race", race)
    monkeypatch.setattr(spmm, "dense_forms", lambda peers, problem: {"scipy": dense.scipy_forms(*widened(problem))})
    [case] = spmm.measure(SOURCE, spmm.Workload(Settings(widths=(32,), dtype="float16", seconds=0)), SCIPY_ALONE)
    assert (types["planned", "numpy"], types["forced", "float32"]) == (np.float16, np.float32)
    assert list(case.forced) == ["float32"]


def widened(problem):
    return problem._replace(values=problem.values.astype(np.float32)), problem.operand.astype(np.float32)


def test_a_plan_that_is_no_faster_never_breaks_even():
    assert spmm.break_even(1, planned=2, other=2) is None


def test_a_wrong_result_of_ours_stops_the_benchmark(monkeypatch):
    monkeypatch.setattr(Plan, "__matmul__", lambda plan, operand: np.zeros_like(operand))
    with pytest.raises(WrongResultError, match=r"gen:mycielskian7 \(planned, numpy\)"):
        spmm.measure(SOURCE, WORKLOAD, SCIPY_ALONE)


def test_a_peer_with_a_wrong_result_is_left_out_and_named(monkeypatch):
    monkeypatch.setitem(dense._ON_ARRAYS, "idle", lambda problem, operand: {"lazy": lambda: operand})
    [case] = spmm.measure(SOURCE, WORKLOAD, Peers({"scipy": "1", "idle": "1"}, {}))
    assert list(case.peers) == ["scipy"]
    assert "the result is wrong" in case.peers_dropped["idle"]


def test_a_summary_has_the_geometric_mean_and_shows_the_loss():
    cases = [
        SimpleNamespace(matrix=name, width=32, ours={"numpy": spmm.Ours(1, 1, ratio, 1)}, peers={}, forced={})
        for name, ratio in [("good", 8), ("bad", 0.5)]
    ]
    figure = summarise(cases)["planned, numpy, against the fastest peer"]
    assert figure.geometric_mean == pytest.approx(2)
    assert (figure.worst, figure.worst_case, figure.losses, figure.cases) == (0.5, "bad, width 32", 1, 2)


def test_the_slowest_planning_and_the_largest_plan_are_named():
    cases = [
        SimpleNamespace(matrix=name, width=32, planning=SimpleNamespace(scipy_products=time, share_of_budget=size))
        for name, time, size in [("slow", 31, 0.5), ("large", 2, 1.1)]
    ]
    assert costliest(cases) == Costliest(31, "slow, width 32", 1.1, "large, width 32")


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


def test_the_floor_is_the_longer_of_moving_the_bytes_and_doing_the_arithmetic(monkeypatch):
    problem = Problem(np.array([0, 2, 3]), np.array([0, 4, 4]), np.ones(3), np.ones((5, 10)), "float64")
    assert [floor.compulsory_bytes(problem._replace(is_pattern=each)) for each in (False, True)] == [356, 332]
    monkeypatch.setattr(floor, "read_rate", lambda nbytes: 178)
    monkeypatch.setattr(floor, "dense_rate", lambda dtype: 20)
    assert floor.floor_of(problem, 12) == floor.Floor(memory=2, arithmetic=3, distance=4)
    monkeypatch.setattr(floor, "read_rate", lambda nbytes: 166)
    assert floor.floor_of(problem._replace(is_pattern=True), 12) == floor.Floor(memory=2, arithmetic=0, distance=6)
