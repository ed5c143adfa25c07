"""Divide entries between the engines on a device that pads its tiles, and so pays for every cell of them.

A window's columns are ranked by how many of its rows use them. The window gives the tile engine nothing, or whole tiles
of its most used columns, or everything: whichever the cost model says is cheapest.
"""

import numpy as np

from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.schedule import TILE
from tilesparse.planning.compact import Block, compact, rank_descending
from tilesparse.planning.cost_model import CostModel
from tilesparse.runtime.generator import full, inline


@inline
def _users(window: Block) -> Array:
    """How many rows use each column. Unlike `window.uses`, this counts a repeated entry once."""
    users, last_row = np.zeros(len(window.uses), np.int32), full(len(window.uses), -1, np.int32)
    for r in range(len(window.indptr) - 1):
        for k in range(window.indptr[r], window.indptr[r + 1]):
            users[window.local[k]] += last_row[window.local[k]] != r
            last_row[window.local[k]] = r
    return users


@inline
def _split_window(csr: Csr, members: Array, costs: CostModel, row_engine: bool, labels: Array) -> float:
    """Label one window's entries with their engine, and return the modelled saving over the row engine alone."""
    window = compact(csr, members)
    entries, users = len(window.local), _users(window)
    rank = rank_descending(users)
    filled, repeats = np.zeros(-(-len(users) // costs.tile_cols), np.int64), entries
    for column in range(len(users)):
        filled[rank[column] // costs.tile_cols] += users[column]
        repeats -= users[column]

    gain, tile_cost = costs.row_entry_cost - costs.tile_entry_cost, costs.tile_cols * costs.tile_column_cost
    hot_tiles, hot_saving = 0, -costs.window_cost - len(members) * costs.merge_cost
    while hot_tiles < len(filled) and filled[hot_tiles] * gain > tile_cost:
        hot_saving += filled[hot_tiles] * gain - tile_cost
        hot_tiles += 1
    all_tiles = -(-(len(users) + repeats) // costs.tile_cols)  # At worst, each duplicate takes its own column.
    all_saving = entries * gain + len(members) * costs.segment_cost - all_tiles * tile_cost - costs.window_cost
    takes_all = all_saving >= hot_saving or not row_engine
    saving = all_saving if takes_all else hot_saving
    if not entries or (saving <= 0 and row_engine):
        return 0.0

    last_row = full(len(users), -1, np.int32)
    for r in range(len(members)):
        offset = csr.indptr[members[r]] - window.indptr[r]
        for k in range(window.indptr[r], window.indptr[r + 1]):
            column = window.local[k]
            if takes_all or (rank[column] < hot_tiles * costs.tile_cols and last_row[column] != r):
                labels[offset + k] = TILE
            last_row[column] = r
    return float(saving)


@inline
def split_padded(csr: Csr, members: Array, costs: CostModel, row_engine: bool, labels: Array) -> float:
    """Label one block's entries, which start as zeros, and return its modelled saving from tiles."""
    saved = 0.0
    for start in range(0, len(members), costs.window_rows):
        saved += _split_window(csr, members[start : start + costs.window_rows], costs, row_engine, labels)
    return saved
