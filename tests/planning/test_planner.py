import numpy as np
import pytest
import scipy.sparse as sp
from structures import HOST, families, from_lists, from_scipy, in_order, planted

from tilesparse.formats.cpu_tiles import LABEL
from tilesparse.formats.schedule import FAR, PANEL, TILE
from tilesparse.planning.cpu.cost_model import cpu_cost_model
from tilesparse.planning.planner import Options, analyse


def planned(csr, strategy="auto", reorder="auto", cpu=HOST.cpu):
    device = cpu_cost_model(HOST._replace(cpu=cpu), 128, 4)
    return analyse(csr, Options(128, "float32", strategy, reorder, False, None), [device])


def uniform(rows, length):
    return from_lists(np.random.default_rng(0).integers(0, rows, (rows, length)), rows)


def communities():
    return planted(np.random.default_rng(0), 40, 300, 300, 8, symmetric=True)[0]


def test_shuffled_communities_are_reordered():
    assert planned(communities()).reordered


def test_a_uniform_matrix_is_left_in_order_on_the_row_engine_and_prefetched():
    program, reordered, _ = planned(uniform(30_000, 16))
    assert not reordered
    assert program.tile_nnz == 0
    assert (program.layout.runs[:, LABEL] == FAR).all()


def test_a_band_is_tiled_where_it_stands_and_not_prefetched():
    band = from_scipy(sp.diags_array([1.0] * 61, offsets=range(-30, 31), shape=(3000, 3000)))
    program, reordered, _ = planned(band)
    assert not reordered
    assert program.tile_nnz == band.nnz
    assert not (program.layout.runs[:, LABEL] & FAR).any()


def test_scattered_equal_rows_are_clustered_into_full_tiles():
    program, reordered, _ = planned(families(np.random.default_rng(0), 200, 4, 600, 50)[0])
    assert reordered
    assert (program.tile_nnz, program.tile_density) == (40_000, 1)


def test_a_sample_speaks_for_a_matrix_too_large_to_cluster_on_trial():
    rng = np.random.default_rng(0)
    stretches = [families(rng, 256, 4, 700, 30)[0] for _ in range(40)]
    csr = from_lists(np.concatenate([each.indices for each in stretches]).reshape(-1, 30), 700)
    program = planned(csr).program
    assert (program.tile_nnz, program.tile_density) == (csr.nnz, 1)


def test_long_rows_that_share_little_are_cut_into_panels():
    assert (planned(uniform(3000, 150)).program.layout.runs[:, LABEL] >= PANEL).any()


@pytest.mark.parametrize(("cols", "has_panels"), [(700, False), (4000, True)])
def test_tiles_are_cut_into_panels_only_where_most_loads_would_miss(cols, has_panels):
    weights = from_scipy(sp.csr_array(np.random.default_rng(0).random((256, cols)) < 0.4))
    labels = planned(weights, reorder=False).program.layout.runs[:, LABEL]
    assert (labels & TILE).any()
    assert (labels >= PANEL).any() == has_panels


@pytest.mark.parametrize(("length", "sweeps"), [(6, 0), (100, 4)])
def test_only_long_rows_repay_sweeps(length, sweeps):
    csr = from_lists(np.random.default_rng(0).integers(120_000, size=(4000, length)), 120_000)
    small_cache = cpu_cost_model(HOST, 128, 4)._replace(far_rows=2000)
    program = analyse(csr, Options(128, "float32", "auto", False, False, None), [small_cache]).program
    assert program.sweeps == sweeps


def test_a_grid_in_natural_order_stays_whole_and_in_order_where_the_last_cache_is_slow():
    grid = sp.diags_array([1.0] * 7, offsets=[-1600, -40, -1, 0, 1, 40, 1600], shape=(32_000, 32_000))
    program, reordered, _ = planned(from_scipy(grid), cpu="skylake-avx512")
    assert not reordered
    assert (program.layout.runs[:, LABEL] < PANEL).all()


def test_reordering_can_be_forbidden_or_forced():
    csr = communities()
    program, reordered, _ = planned(csr, "hybrid", reorder=False)
    assert not reordered
    assert np.array_equal(program.order, in_order(csr))
    assert planned(uniform(500, 4), reorder=True).reordered


@pytest.mark.parametrize("strategy", ["auto", "rows", "tiles"])
def test_a_plan_keeps_to_its_memory_budget(strategy):
    for csr in (communities(), uniform(3000, 150), uniform(20_000, 2), from_lists([[0]] * 9000 + [range(9000)])):
        with_values = planned(csr, strategy).program.nbytes + 4 * csr.nnz
        assert with_values <= 14 * csr.nnz + 16 * (csr.rows + csr.cols)
