"""The split and the tiles for devices that pad."""

import numpy as np
import pytest
from structures import DEVICE, any_schedule, families, from_lists, in_order, ragged, rows_of

from tilesparse.formats.hybrid import STRIP
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import TILE, Schedule
from tilesparse.planning.accelerators.tile import lay_out_padded
from tilesparse.planning.planner import MODELS, Options, analyse, cost_models_of
from tilesparse.planning.program import Program
from tilesparse.planning.split import SplitOptions, split

BOTH = SplitOptions(row_engine=True, tile_engine=True, panels=False, prefetch=False)
# A tile of four columns costs as much as ten entries on the row engine.
CUBE = DEVICE._replace(
    tile_cols=4, row_entry_cost=1.0, segment_cost=0.0, tile_entry_cost=0.0, tile_column_cost=2.5, window_cost=0.0
)


def split_rows(rows, device=CUBE, allowed=BOTH):
    csr = from_lists(rows)
    labels, savings = split(csr, in_order(csr), np.array([0, csr.rows]), device, allowed)
    return labels.tolist(), savings.item()


def with_fringe(count):
    return [[0, 1, 2, 3, *range(4 + count * r, 4 + count * (r + 1))] for r in range(4)]


def test_a_device_that_pads_pays_for_whole_tiles():
    assert split_rows([range(4)] * 4) == ([TILE] * 16, 16 - 10)
    assert split_rows([range(2)] * 4) == ([0] * 8, 0)


def test_shared_columns_go_to_the_tile_engine_and_lone_ones_to_the_row_engine():
    assert split_rows(with_fringe(2), CUBE._replace(merge_cost=0.5)) == (([TILE] * 4 + [0] * 2) * 4, 16 - 10 - 2)


def test_a_window_stays_whole_where_the_merge_would_cost_more_than_it_saves():
    dear = CUBE._replace(merge_cost=2.0, segment_cost=1.0)
    assert split_rows(with_fringe(1), dear) == ([TILE] * 20, 20 + 4 - 20)
    assert split_rows(with_fringe(2), dear) == ([0] * 24, 0)


def test_a_repeated_entry_fills_no_cell():
    assert split_rows([[0] * 30, [], [], []]) == ([0] * 30, 0)
    assert split_rows([[0, 1, 2, 3, 0]] + [range(4)] * 3)[0] == [TILE] * 4 + [0] + [TILE] * 12


def test_a_forced_tile_engine_takes_everything():
    assert split_rows(with_fringe(2), allowed=BOTH._replace(row_engine=False))[0] == [TILE] * 24


def test_tiles_worked_by_hand():
    csr = from_lists([[7, 9, 7], [5, 9], [4]])
    schedule = Schedule(in_order(csr), np.array([0, 3]), np.uint8([1, 1, 1, 0, 1, 0]), 2)
    (tiles, rest, owners, _), positions = lay_out_padded(cut_hubs(csr), schedule, STRIP)
    assert tiles.columns.tolist() == [[7, 9] + [7] * 30]
    assert (tiles.masks.tolist(), tiles.starts.tolist(), tiles.rows.tolist()) == ([[7, 2]], [[0, 3]], [[0, 1]])
    assert (rest.indptr.tolist(), rest.indices.tolist(), owners.tolist()) == ([0, 0, 1, 2], [5, 4], [0, 1, 2])
    assert positions.tolist() == [0, 1, 2, 4, 3, 5]


@pytest.mark.parametrize(("height", "depth"), [(16, 32), (32, 32), (64, 128)])
@pytest.mark.parametrize(("cols", "longest"), [(3, 40), (500, 60), (3000, 17_000)])
def test_any_schedule_puts_each_entry_in_a_place_of_its_own(rng, height, depth, cols, longest):
    csr = ragged(rng, 70, cols, longest)
    schedule = any_schedule(rng, cut_hubs(csr), height)
    program = Program.build(cut_hubs(csr), schedule, depth)
    tiles, rest, owners, _ = program.layout
    tile, down, along = np.unravel_index(tiles.cells(0, len(tiles.masks)), (tiles.columns.size // depth, height, depth))
    window = np.searchsorted(tiles.window_ptr, tile * depth // STRIP, side="right") - 1
    row = np.append(tiles.rows[window, down], owners[rows_of(rest)])
    col = np.append(tiles.columns.reshape(-1, depth)[tile, along], rest.indices)
    assert np.array_equal(np.sort(program.positions), np.arange(csr.nnz))
    assert np.array_equal([row, col], [rows_of(csr)[program.positions], csr.indices[program.positions]])
    assert np.array_equal(program.schedule().labels, schedule.labels & TILE)


def planned(csr, model, dtype="float16", precision=None, race=None):
    options = Options(128, dtype, "hybrid", "auto", race is not None, precision)
    return analyse(csr, options, cost_models_of(model, options), race).program


@pytest.mark.parametrize(("model", "height"), [(model, height) for model in MODELS for height in MODELS[model]][1:])
def test_scattered_equal_rows_become_full_tiles_of_the_height_that_suits_them(rng, model, height):
    csr = families(rng, 12, height, 60_000, 256)[0]
    program = planned(csr, model)
    assert (program.layout.tiles.height, program.tile_nnz, program.tile_density) == (height, csr.nnz, 1)


@pytest.mark.parametrize("model", ["hopper", "ascend", "portable"])
def test_rows_that_share_nothing_get_no_tiles(rng, model):
    assert planned(ragged(rng, 500, 100_000, 40), model).tile_nnz == 0


def test_without_tensor_cores_a_tile_must_be_fuller(rng):
    csr = from_lists([np.flatnonzero(row) for row in rng.random((256, 8000)) < 0.03])
    assert planned(csr, "hopper", "float32").tile_nnz < planned(csr, "hopper", "float32", "tf32").tile_nnz


def test_tuning_tries_other_heights_and_moves_work_between_the_engines(rng):
    def tuned(csr, seconds):
        return planned(csr, "hopper", race=lambda holder, challenger: seconds(challenger) / seconds(holder))

    assert tuned(families(rng, 12, 32, 60_000, 256)[0], lambda each: each.layout.tiles.height).layout.tiles.height == 16
    csr = from_lists([np.flatnonzero(row) for row in rng.random((128, 20_000)) < np.geomspace(0.001, 0.3, 20_000)])
    fewer, more = tuned(csr, lambda each: each.tile_nnz + 1), tuned(csr, lambda each: 1 / (each.tile_nnz + 1))
    assert fewer.tile_nnz < planned(csr, "hopper").tile_nnz < more.tile_nnz
