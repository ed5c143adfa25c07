"""The tasks, followed in NumPy."""

import numpy as np
import pytest
from structures import any_schedule, from_lists, ragged, rows_of

from tilesparse.backends.triton.products.tasks import BUNDLE, SEGMENT, cut_tasks, interleave
from tilesparse.formats.hybrid import STRIP, rows_only
from tilesparse.formats.pieces import cut_hubs
from tilesparse.ops.executor import HOST
from tilesparse.planning.accelerators.tile import lay_out_padded


def tasks_of(hybrid):
    return cut_tasks(HOST.vectors, hybrid.rows, hybrid.rest, hybrid.owners, hybrid.tiles if hybrid.tiles.nnz else None)


def follow(hybrid, x):
    """The product of a pattern and a vector. A row that is unwritten, or read too early, gives NaN."""
    tasks, tiles = tasks_of(hybrid), hybrid.tiles
    result, spill = np.full(hybrid.rows, np.nan), np.full(tasks.spill_rows, np.nan)
    for task, (bounds, targets) in enumerate(zip(*tasks.tiles[:2], strict=True) if tasks.tiles else ()):
        strips = slice(*bounds * (tiles.depth // STRIP))
        cells = tiles.masks[strips, :, None] >> np.arange(STRIP) & 1
        array = result if task < tasks.tiles.final else spill
        assert np.isnan(array[targets]).all()
        array[targets] = np.einsum("src,sc->r", cells, x[tiles.columns[strips]])
    for stage in [tasks.rows, *tasks.merges]:
        source, before = x if stage is tasks.rows else spill.copy(), (result.copy(), spill.copy())
        for k, (start, length, target) in enumerate(zip(*stage[:3], strict=True)):
            assert length <= stage.lengths[k // BUNDLE * BUNDLE] <= SEGMENT
            is_final = k // BUNDLE >= stage.spilling
            assert np.isnan(before[not is_final][target])
            (result if is_final else spill)[target] = source[stage.indices[start : start + length]].sum()
    return result


@pytest.mark.parametrize(("height", "depth"), [(16, 32), (64, 64)])
@pytest.mark.parametrize("longest", [2, 700, 20_000])
def test_any_schedule_writes_each_row_once_with_its_sum(rng, height, depth, longest):
    csr, x = ragged(rng, 20 if longest > 700 else 150, 9000, longest), rng.integers(100, size=9000)
    hybrid, _ = lay_out_padded(cut_hubs(csr), any_schedule(rng, cut_hubs(csr), height), depth)
    for layout in (hybrid, rows_only(csr)):
        assert follow(layout, x).tolist() == np.bincount(rows_of(csr), x[csr.indices], csr.rows).tolist()


def test_a_hub_is_merged_in_stages_so_that_no_task_is_long():
    hybrid = rows_only(from_lists([[1], np.zeros(SEGMENT**2 + 1, int), []]))
    assert len(tasks_of(hybrid).merges) == 2
    assert follow(hybrid, np.array([1, 5])).tolist() == [5, SEGMENT**2 + 1, 0]


def test_a_bundle_has_rows_of_like_length_and_short_rows_do_not_spill():
    tasks = tasks_of(rows_only(from_lists([range(200 if r % 4 == 0 else 3) for r in range(4 * BUNDLE)])))
    assert tasks.rows.lengths.tolist() == [200] * BUNDLE + [3] * 3 * BUNDLE
    assert (tasks.spill_rows, tasks.merges) == (0, [])


def test_long_bundles_start_first_and_the_others_keep_their_order():
    lengths = np.full(64 * BUNDLE, 2)
    lengths[[700, 1000]] = 200, 300
    bundles = tasks_of(rows_only(from_lists([range(length) for length in lengths]))).rows
    assert (bundles.spilling, bundles.lengths[: 3 * BUNDLE : BUNDLE].tolist()) == (1, [150, 200, 2])
    assert bundles.targets[BUNDLE : 3 * BUNDLE : BUNDLE].tolist() == [700, 0]


def test_interleaved_entries_lie_step_by_step(rng):
    bundles = tasks_of(rows_only(ragged(rng, 40, 100, 30))).rows
    stepped, positions = interleave(HOST.vectors, bundles)
    for k, (start, length) in enumerate(zip(*bundles[:2], strict=True)):
        places = stepped.starts[k // BUNDLE] + k % BUNDLE + BUNDLE * np.arange(length)
        assert positions[places].tolist() == list(range(start, start + length))
    assert stepped.indices.tolist() == bundles.indices[positions].tolist()
