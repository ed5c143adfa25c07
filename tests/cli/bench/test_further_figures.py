"""What `python -m benchmarks` adds to a race of products."""

import numpy as np
import pytest

from benchmarks import floor, suites
from benchmarks.races import products
from benchmarks.settings import Settings
from benchmarks.tables.products import costliest, means
from tilesparse import Plan
from tilesparse.cli.bench import dense_products, races
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.problem import Problem
from tilesparse.cli.bench.races import Race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError

SOURCE = Source("gen:mycielskian7")
SCIPY_ALONE = Peers({"scipy": "1"}, {})


def test_every_further_figure_follows_from_the_times(monkeypatch):
    times = {"planned, numpy": 1.0, "unplanned, numpy": 8.0, "rows": 1.5, "scipy": 4.0}
    monkeypatch.setattr(races, "median_times", lambda calls, **options: {name: times[name] for name in calls})
    monkeypatch.setattr(dense_products, "time_planning", lambda build, width, own: (own.plan(build(), width), 10))
    monkeypatch.setattr(products, "floor_of", lambda problem, width: floor.Floor(memory=0.125, arithmetic=0.25))
    [race] = products.measure_spmm(SOURCE, Settings(widths=(32,), against=("rows",)), SCIPY_ALONE)
    figures = race.figures
    assert (figures["rows over planned"], figures["over floor"], figures[products.PEER_PRODUCTS]) == (1.5, 4, 2.5)
    assert figures["share of budget"] == pytest.approx(figures["plan bytes an entry"] / (14 + 16 * 190 / 1510))


def test_a_half_type_also_races_the_same_product_in_float32(monkeypatch):
    types = {}

    def median_times(calls, **options):
        types.update({name: call().dtype for name, call in calls.items()})
        return dict.fromkeys(calls, 1.0)

    monkeypatch.setattr(races, "median_times", median_times)
    [race] = products.measure_spmm(SOURCE, Settings(widths=(32,), dtype="float16", seconds=0), SCIPY_ALONE)
    assert (types["planned, numpy"], types["float32"]) == (np.float16, np.float32)
    assert race.figures["float32 over planned"] == 1


def test_the_plan_with_random_values_is_checked_too(monkeypatch):
    monkeypatch.setattr(Plan, "with_values", lambda plan, values: plan)
    with pytest.raises(WrongResultError):
        products.measure_spmm(SOURCE, Settings(widths=(32,), values="pattern", seconds=0), SCIPY_ALONE)


def test_the_slowest_planning_and_the_largest_plan_are_named():
    names = products.PEER_PRODUCTS, products.SHARE_OF_BUDGET, "sometimes zero"
    cases = [
        Race(matrix, "spmm", {}, {}, {}, {}, {}, width=32, figures=dict(zip(names, figures, strict=True)))
        for matrix, figures in {"slow": (32, 0.5, 0), "large": (2, 2, 1)}.items()
    ]
    assert costliest(cases) == {names[0]: (32, "slow, width 32"), names[1]: (2, "large, width 32")}
    assert means(cases) == pytest.approx({names[0]: 8, names[1]: 1})


def test_the_floor_is_the_longer_of_moving_the_bytes_and_doing_the_arithmetic(monkeypatch):
    problem = Problem("small", np.array([0, 2, 3]), np.array([0, 4, 4]), np.ones(3), (2, 5), "float64")
    assert [floor.compulsory_bytes(problem._replace(is_pattern=each), 10) for each in (False, True)] == [356, 332]
    monkeypatch.setattr(floor, "read_rate", lambda nbytes: 178)
    monkeypatch.setattr(floor, "dense_rate", lambda dtype: 20)
    assert floor.floor_of(problem, 10) == floor.Floor(memory=2, arithmetic=3)
    monkeypatch.setattr(floor, "read_rate", lambda nbytes: 166)
    assert floor.floor_of(problem._replace(is_pattern=True), 10) == floor.Floor(memory=2, arithmetic=0)


def test_the_grids_follow_the_cache_and_are_held_to_the_speed_of_memory(benchmarks, monkeypatch):
    host = suites.describe_host()._replace(l3_bytes=40_000)
    for module in (suites, products):
        monkeypatch.setattr(module, "describe_host", lambda: host)
    suite = benchmarks.json("--op", "spmv", "--seconds", 0)["suites"]["grids"]
    assert [case["matrix"] for case in suite["cases"]] == ["gen:stencil@0.0037", "gen:fem@0.0061"]
    assert all(case["figures"]["share of that"] > 0 for case in suite["cases"])
    assert suite["means"]["share of that"] > 0


def test_spgemm_is_compared_with_its_numeric_phase(benchmarks):
    suite = benchmarks.json("a.mtx", "--op", "spgemm", "--seconds", 0)["suites"]["given"]
    [case] = suite["cases"]
    assert suite["means"]["full over numeric"] == pytest.approx(case["ours"]["full"] / case["ours"]["numeric"])
