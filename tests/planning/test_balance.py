import numpy as np
from structures import DEVICE

from tilesparse.planning.balance import cut_blocks


def test_blocks_have_equal_costs_and_not_equal_rows():
    lengths = np.repeat([2000, 100], [400, 2000])
    cuts = cut_blocks(lengths, DEVICE)
    costs = np.add.reduceat(lengths * DEVICE.row_entry_cost + DEVICE.segment_cost, cuts[:-1])
    assert len(costs) >= DEVICE.tasks
    assert costs.max() < 1.25 * costs.mean()
    assert np.diff(cuts).max() > 10 * np.diff(cuts).min()


def test_blocks_hold_whole_windows_and_few_enough_rows():
    cuts = cut_blocks(np.ones(100_003, np.int64), DEVICE._replace(window_rows=16))
    assert (cuts[0], cuts[-1]) == (0, 100_003)
    assert not (cuts[:-1] % 16).any()
    assert np.diff(cuts).max() <= DEVICE.block_rows + 16


def test_little_work_is_one_block_and_none_is_none():
    assert cut_blocks(np.ones(10, np.int64), DEVICE).tolist() == [0, 10]
    assert cut_blocks(np.ones(0, np.int64), DEVICE).tolist() == [0]
