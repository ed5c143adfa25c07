import numpy as np
from structures import from_lists

from tilesparse.formats.pieces import cut_hubs, piece_order
from tilesparse.formats.schedule import PIECE


def with_lengths(*lengths):
    return from_lists([[0] * length for length in lengths])


def test_a_row_of_exactly_one_piece_stays_whole():
    pieces = cut_hubs(with_lengths(2, PIECE, 0))
    assert pieces.targets.tolist() == [0, 1, 2]
    assert len(pieces.hubs) == 0


def test_hubs_are_cut_at_fixed_points_into_spill_rows():
    pieces = cut_hubs(with_lengths(2 * PIECE + 1, 0, 3, PIECE + 5))
    assert np.diff(pieces.csr.indptr).tolist() == [PIECE, PIECE, 1, 0, 3, PIECE, 5]
    assert pieces.targets.tolist() == [4, 5, 6, 1, 2, 7, 8]
    assert pieces.hubs.tolist() == [[0, 0, 3], [3, 3, 2]]


def test_a_hubs_pieces_move_together():
    pieces = cut_hubs(with_lengths(1, PIECE + 1, 1))
    assert piece_order(pieces, np.array([2, 1, 0], np.int32)).tolist() == [3, 1, 2, 0]
