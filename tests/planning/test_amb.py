"""The AMB format, and the model that chooses its blocking."""

import numpy as np
import pytest
import scipy.sparse as sp
from structures import from_lists, from_scipy

import tilesparse as ts
from tilesparse.formats.amb import LANE_SLOTS, MOST_WINDOW, Blocking
from tilesparse.formats.csr import Csr
from tilesparse.planning.planner import Options
from tilesparse.planning.vector_planner import analyse_for_vectors
from tilesparse.planning.vectors.amb import cut_windows, pack
from tilesparse.planning.vectors.amb_stages import in_stages
from tilesparse.planning.vectors.blocking import SpmvCostModel, estimate, ranked_runs

MEMORY = SpmvCostModel(8, 4, ((32 << 10, 6), (256 << 10, 20)), 0.5, 24, 3, 100)


def generated(name, scale):
    indptr, indices, shape = ts.datasets.generate_pattern(name, scale=scale)
    return Csr(indptr, indices, shape[1])


def test_a_worked_case():
    csr = from_lists([[11], [], [10, 11, 13, 19], [12, 12]], 20)
    layout, cells = pack(csr, np.array([0, 4]), Blocking(run=2, segment=8), height=2)
    # The first segment has rows 2 and 3 in two steps, and then row 0. The last run is moved back to end at column 19.
    assert (layout.bases.tolist(), layout.chunk_ptr.tolist()) == ([10, 10, 18], [0, 2, 3, 4])
    assert (layout.lanes.tolist(), layout.indices.tolist()) == ([2, 3, 0, 4, 2, 4], [0, 2, 3, 2, 1, 0, 0, 0])
    assert cells[: layout.cells].tolist() == [1, 2, 5, 7, 3, 7, 6, 7, 0, 7, 7, 7, 7, 4, 7, 7]


def test_one_long_row_pads_little_and_is_merged_in_stages():
    csr = from_lists([range(100_000), *[[k] for k in range(1, 50)]])
    layout, cells = pack(csr, np.array([0, 50]), Blocking(1, 65536), 32)
    assert layout.cells < csr.nnz + 2 * 32 * LANE_SLOTS
    staged = in_stages(layout, cells, csr.nnz)
    assert (len(staged.stages), staged.has_gaps) == (3, False)
    places = np.concatenate([stage.places for stage in staged.stages])
    assert sorted(places[places != 50]) == [*range(50), *range(51, staged.size)]


def test_a_window_has_no_more_rows_than_16_bits_can_name():
    assert np.diff(cut_windows(from_scipy(sp.eye_array(3_000_000)))).max() == MOST_WINDOW


@pytest.mark.parametrize(("name", "runs"), [("stencil", {3}), ("fem", {3, 6}), ("uniform", {1})])
def test_the_run_follows_the_blocks(name, runs):
    assert ranked_runs(generated(name, 0.05), MEMORY)[0] in runs


def test_segments_narrow_only_where_that_saves_misses(rng):
    scattered = from_lists([np.sort(rng.choice(60_000, 3000, replace=False)) for _ in range(1000)], 60_000)
    costs = estimate(scattered, 1, MEMORY).segments
    assert min(costs, key=costs.get) <= 8192
    assert list(estimate(generated("stencil", 0.05), 3, MEMORY).segments) == [65536]


def test_auto_keeps_plain_rows_where_the_model_says_that_they_are_quicker(monkeypatch, rng):
    wide = estimate(from_lists(np.sort(rng.integers(0, 2**31 - 1, (2000, 3)))), 1, MEMORY)
    assert wide.plain < min(wide.segments.values())  # Each entry would have a chunk to itself.
    A = ts.datasets.generate("stencil", scale=0.01)
    assert ts.plan(A, 1).stats.strategy == "amb"
    monkeypatch.setattr("tilesparse.planning.vector_planner.estimate", lambda *_: wide)
    assert ts.plan(A, 1).stats.strategy == "rows"


def test_tuning_follows_the_race_and_not_the_model():
    def race(holder, challenger):
        blocking = getattr(challenger, "blocking", None)
        return 0.5 if (blocking and blocking.run) == winner else 2

    csr, options = generated("stencil", 0.01), Options(1, "float32", "auto", "auto", True, None)
    winner = 2
    assert analyse_for_vectors(csr, options, "cpu", race).program.blocking.run == 2
    winner = None
    assert analyse_for_vectors(csr, options, "cpu", race).program.tile_nnz == 0
