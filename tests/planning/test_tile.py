import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from structures import any_schedule, from_lists, in_order, ragged, rows_of

from tilesparse.formats.cpu_tiles import BASE, FIRST_GROUP, FIRST_INDEX, FIRST_ITEM, FIRST_VALUE, ITEMS, LABEL
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import LABELS, PANEL, TILE, Schedule
from tilesparse.planning.program import Program


def as_one_tile_run(rows):
    csr = from_lists(rows)
    schedule = Schedule(in_order(csr), np.array([0, csr.rows]), np.full(csr.nnz, TILE, np.uint8), 4)
    return Program.build(cut_hubs(csr), schedule)


def test_columns_are_compacted_and_grouped_by_the_rows_that_use_them():
    program = as_one_tile_run([[900, 7, 50, 8, 9], [9, 7, 50, 8], [3], []])
    assert program.layout.groups.tolist() == [[0b0001, 1], [0b0011, 4], [0b0100, 1]]
    assert (program.layout.indices + program.layout.runs[-1, BASE]).tolist() == [900, 7, 50, 8, 9, 3]
    assert program.positions.tolist() == [0, 1, 6, 2, 7, 3, 8, 4, 5, 9]
    assert (program.tile_nnz, program.tile_density) == (10, 10 / 24)


def test_columns_that_would_save_few_loads_join_each_rows_own_group():
    program = as_one_tile_run([[1, 2, 3, 5, 6], [1, 2, 3], [5, 6], [5, 6]])
    assert program.layout.groups.tolist() == [[0b0001, 3], [0b0010, 3], [0b1101, 2]]


def test_a_repeated_entry_gets_a_column_of_its_own():
    assert as_one_tile_run([[5, 5, 6, 7, 8], [5, 6, 7, 8]]).layout.groups.tolist() == [[0b01, 1], [0b11, 4]]


def test_each_sweep_is_a_pass_of_its_own():
    csr = from_lists([[0, 1, 2], [0, 2]])
    labels = np.array([0, LABELS - 2 * PANEL, LABELS - PANEL, PANEL, LABELS - PANEL], np.uint8)
    layout = Program.build(cut_hubs(csr), Schedule(in_order(csr), np.arange(3), labels, 4, 2)).layout
    assert layout.pass_ptr.tolist() == [0, 2, 3, 5]
    assert layout.tasks.tolist() == [[0, 1], [3, 4], [1, 2], [2, 3], [4, 5]]


def test_a_group_too_long_for_its_counter_is_cut():
    csr = from_lists([range(70_000)])
    pieces = cut_hubs(from_lists([[0]]))._replace(csr=csr)  # as if it were no hub
    layout = Program.build(pieces, Schedule(in_order(csr), np.array([0, 1]), np.ones(70_000, np.uint8), 4)).layout
    assert layout.groups.tolist() == [[1, 65_535], [1, 4_465]]


def terms_by_row(layout, positions):
    """Follow the layout as an engine would, collecting each row's (position, column) instead of summing."""
    held = {}
    for run in layout.runs.tolist():
        columns, values = (
            iter(layout.indices[run[FIRST_INDEX] :].astype(int) + run[BASE]),
            iter(positions[run[FIRST_VALUE] :]),
        )
        groups = iter(layout.groups[run[FIRST_GROUP] :].tolist())
        records = layout.windows if run[LABEL] & TILE else layout.segments
        for count, *routes in records[run[FIRST_ITEM] :][: run[ITEMS]].tolist():
            sums = [held.pop(source) if source < 0 else [] for source in routes[::2]]
            for mask, length in [next(groups) for _ in range(count)] if run[LABEL] & TILE else [(1, count)]:
                for column in [next(columns) for _ in range(length)]:
                    for r in range(len(sums)):
                        sums[r] += [(next(values), column)] if mask >> r & 1 else []
            held |= dict(zip(routes[1::2], sums, strict=True))
    return [sorted(held[row]) for row in range(layout.rows)]


@given(seed=st.integers(0, 2**32), rows=st.integers(0, 50), cols=st.integers(1, 30))
def test_every_entry_reaches_its_row_once_under_any_schedule(seed, rows, cols):
    rng = np.random.default_rng(seed)
    csr = ragged(rng, rows, cols, 60)
    schedule = any_schedule(rng, cut_hubs(csr))
    program = Program.build(cut_hubs(csr), schedule)
    expected = [[(k, csr.indices[k]) for k in np.flatnonzero(rows_of(csr) == row)] for row in range(rows)]
    assert terms_by_row(program.layout, program.positions) == expected
    assert np.array_equal(program.schedule().labels, schedule.labels)
    assert program.schedule().sweeps == schedule.sweeps


def test_the_row_engine_takes_short_segments_by_length_and_long_ones_as_they_come():
    csr = from_lists([range(length) for length in (1, 40, 3, 50, 1, 3)])
    schedule = Schedule(in_order(csr), np.array([0, csr.rows]), np.zeros(csr.nnz, np.uint8), 4)
    assert Program.build(cut_hubs(csr), schedule).layout.segments[:, 2].tolist() == [1, 3, 2, 5, 0, 4]
