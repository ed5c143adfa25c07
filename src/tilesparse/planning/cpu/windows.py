"""Lay out one window of the tile engine: compact its columns, and sort them into groups by the rows that use them."""

from typing import NamedTuple

import numpy as np

from tilesparse.formats.cpu_tiles import MASKS, WINDOW_ROWS, is_worth_grouping
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import count_bits, fill, inline, stack_array

LONGEST_GROUP = 0xFFFF


class WindowEntries(NamedTuple):
    """A block's entries in the order of its runs, and scratch space for each compacted column."""

    positions: Array  # in the matrix
    local: Array  # The last number is spare, and stands for every duplicate.
    masks: Array  # zero between windows
    places: Array  # in its group


@inline
def _tally(entries: WindowEntries, bounds: Array, tally: Array) -> None:
    """Find each column's mask, and count the entries of each mask. A duplicate counts as its row's alone."""
    local, masks, spare = entries.local, entries.masks, len(entries.masks) - 1
    for r in range(WINDOW_ROWS):
        for k in range(bounds[r], bounds[r + 1]):
            if masks[local[k]] >> r:
                local[k] = spare
            else:
                masks[local[k]] |= 1 << r
    fill(tally, 0)
    for r in range(WINDOW_ROWS):
        for column in local[bounds[r] : bounds[r + 1]]:
            tally[masks[column] | 1 << r] += 1


@inline
def _dissolve(tally: Array) -> int:
    """Move the entries of masks that are not worth a group to their rows. Returns the others as a set of bits."""
    kept = 0
    for mask in tuple(mask for mask in range(MASKS) if mask.bit_count() > 1):
        is_kept = is_worth_grouping(mask, tally[mask])
        moved = 0 if is_kept else tally[mask] // mask.bit_count()
        for bit in tuple(1 << r for r in range(WINDOW_ROWS) if mask >> r & 1):
            tally[bit] += moved
        kept, tally[mask] = kept | is_kept << mask, tally[mask] * is_kept
    return kept


@inline
def lay_out_window(
    columns: Array, entries: WindowEntries, bounds: Array, groups: Array, indices: Array, positions: Array
) -> tuple[int, int]:
    """Write the entries between the `bounds` of each row. Returns how many groups and indices that took."""
    tally, filled = stack_array(MASKS, np.int64), stack_array(MASKS, np.int64)
    first_index, first_value = stack_array(MASKS, np.int64), stack_array(MASKS, np.int64)
    _tally(entries, bounds, tally)
    kept, group, index, value = _dissolve(tally), 0, 0, 0
    for mask in range(1, MASKS):
        count = tally[mask] // count_bits(mask)
        first_index[mask], first_value[mask], filled[mask] = index, value, 0
        index, value = index + count, value + tally[mask]
        while count:
            groups[group, 0], groups[group, 1] = mask, min(count, LONGEST_GROUP)
            group, count = group + 1, count - min(count, LONGEST_GROUP)
    for r in range(WINDOW_ROWS):
        for k in range(bounds[r], bounds[r + 1]):  # Masks of all ones or none take the place of unpredictable branches.
            column = entries.local[k]
            users = entries.masks[column]
            entries.masks[column] = users & (1 - (users >> r) >> 63)
            mask = users & -(kept >> users & 1) | 1 << r
            earlier = count_bits(mask & (1 << r) - 1)
            is_first = earlier - 1 >> 63
            place = filled[mask] & is_first | entries.places[column] & ~is_first
            filled[mask], entries.places[column] = filled[mask] - is_first, place
            indices[first_index[mask] + place] = columns[entries.positions[k]]
            positions[first_value[mask] + place * count_bits(mask) + earlier] = entries.positions[k]
    return group, index
