import numpy as np
from structures import DEVICE, from_lists, in_order

from tilesparse.formats.schedule import FAR, LABELS, PANEL, TILE
from tilesparse.planning.split import SplitOptions, split

BOTH = SplitOptions(row_engine=True, tile_engine=True, panels=False, prefetch=False)
ALIKE = [range(100)] * 4
APART = [range(100 * k, 100 * k + 100) for k in range(1, 5)]


def split_rows(rows, device=DEVICE, allowed=BOTH):
    csr = from_lists(rows)
    return split(csr, in_order(csr), np.array([0, csr.rows]), device, allowed)


def test_alike_rows_go_to_the_tile_engine_and_others_to_the_row_engine():
    assert split_rows(ALIKE + APART).labels.tolist() == [TILE] * 400 + [0] * 400


def test_the_saving_is_the_difference_of_the_two_engines_costs():
    device = DEVICE._replace(
        row_entry_cost=2.0, segment_cost=5.0, tile_entry_cost=0.5, tile_column_cost=1.0, group_cost=7.0, window_cost=3.0
    )
    assert split_rows(ALIKE, device).savings.tolist() == [(400 * 2 + 4 * 5) - (400 * 0.5 + 100 + 7 + 3)]


def test_a_forced_engine_takes_everything():
    assert (split_rows(ALIKE + APART, allowed=BOTH._replace(row_engine=False)).labels == TILE).all()
    assert (split_rows(ALIKE + APART, allowed=BOTH._replace(tile_engine=False, prefetch=True)).labels == FAR).all()


def test_the_devices_costs_move_the_border():
    assert not split_rows(ALIKE + APART, DEVICE.with_tiles_costing(10)).labels.any()
    assert split_rows(ALIKE + APART, DEVICE.with_tiles_costing(0.1)).labels.all()


def test_one_window_feeds_both_engines_when_its_core_is_shared_and_its_fringe_is_not():
    rows = [[*range(200), *range(200 + 50 * k, 250 + 50 * k)] for k in range(4)]
    labels = split_rows(rows, DEVICE._replace(panel_cols=200), BOTH._replace(panels=True)).labels
    assert labels.reshape(4, 250).tolist() == [[TILE] * 200 + [PANEL] * 50] * 4


def test_short_rows_are_not_cut_into_panels():
    rows = [[k % 40, 40 + k % 40] for k in range(200)]
    assert not (split_rows(rows, DEVICE._replace(panel_cols=16), BOTH._replace(panels=True)).labels // PANEL).any()


def test_columns_outside_the_core_go_to_the_sweep_of_their_range():
    rows = [[50, 10 * k, 90 + k] for k in range(4)]
    labels = split_rows(rows, allowed=BOTH._replace(tile_engine=False, sweeps=2)).labels
    assert labels.reshape(4, 3).tolist() == [[0, LABELS - 2 * PANEL + FAR, LABELS - PANEL + FAR]] * 4
