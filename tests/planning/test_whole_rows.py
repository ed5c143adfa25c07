import numpy as np
from structures import from_lists

from tilesparse.backends.cpu.messages.row_schedule import schedule_rows
from tilesparse.formats.schedule import PIECE
from tilesparse.planning.ordering.whole_rows import rows_in_order


def test_a_hub_is_visited_whole_where_its_first_piece_was_and_is_then_cut_again():
    csr = from_lists([[4, 2], [1] * (PIECE + 1), [], [3]])
    rows = rows_in_order(csr, None, np.array([2, 4, 1, 3, 0], np.int32))
    assert (rows.order.tolist(), np.diff(rows.csr.indptr).tolist()) == ([3, 1, 2, 0], [1, PIECE + 1, 0, 2])
    assert (rows.entry_ids[[0, 1, -2, -1]].tolist(), rows.csr.indices[[0, -2, -1]].tolist()) == (
        [PIECE + 3, 2, 0, 1],
        [3, 4, 2],
    )
    schedule = schedule_rows(rows)
    assert (schedule.pieces.owners.tolist(), schedule.pieces.targets.tolist()) == ([3, 1, 1, 2, 0], [3, 4, 5, 2, 0])
    assert (schedule.hubs.tolist(), schedule.targets, schedule.longest) == ([[1, 0, 2]], 6, PIECE)
