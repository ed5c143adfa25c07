import numpy as np
import pytest
from structures import DEVICE, from_lists, in_order

from tilesparse.formats.cpu_tiles import LABEL
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import FAR, Schedule
from tilesparse.planning.program import Program
from tilesparse.planning.split import Setting, SplitOptions, split
from tilesparse.planning.tune import tune

# Windows whose rows share from none to all of their 200 columns.
CSR = from_lists(
    [[*range(shared), *range(200 * r + 200 + shared, 200 * r + 400)] for shared in range(0, 201, 5) for r in range(4)]
)
START = Setting(DEVICE._replace(panel_saving=0.0).with_tiles_costing(1.15), SplitOptions(True, True, False, False))


def build(setting):
    block_ptr = np.array([0, CSR.rows])
    labels = split(CSR, in_order(CSR), block_ptr, *setting).labels
    return Program.build(cut_hubs(CSR), Schedule(in_order(CSR), block_ptr, labels, 4))


def tuned(seconds, start=START):
    return tune(start, build, lambda holder, challenger: seconds(challenger) / seconds(holder))


def tile_share(program):
    return program.tile_nnz / CSR.nnz


@pytest.mark.parametrize("quickest", [0.0, 0.4, 1.0])
def test_work_moves_between_the_engines_until_the_time_stops_falling(quickest):
    assert abs(tile_share(build(START)) - quickest) > 0.15
    assert tile_share(tuned(lambda program: 1 + abs(tile_share(program) - quickest))) == pytest.approx(
        quickest, abs=0.12
    )


def test_a_gain_within_the_noise_moves_nothing():
    assert tile_share(tuned(lambda program: 1 + tile_share(program) / 100)) == tile_share(build(START))


def test_prefetching_is_tried():
    program = tuned(lambda program: 1 if program.layout.runs[0, LABEL] & FAR else 2)
    assert (program.layout.runs[:, LABEL] & FAR).all()


def test_a_forced_engine_keeps_its_work():
    rows_alone = START._replace(allowed=START.allowed._replace(tile_engine=False))
    assert tile_share(tuned(lambda program: 2 - tile_share(program), rows_alone)) == 0
