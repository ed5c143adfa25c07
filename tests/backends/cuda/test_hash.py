"""The hash kernels in the simulator, with so little shared memory that small rows reach every kind of bin."""

import gpu_simulator
import numpy as np
import pytest
import torch
from reference import spgemm
from structures import from_lists, rows_of

from tilesparse.backends.cuda import bins, launch
from tilesparse.backends.cuda import spgemm as hashing
from tilesparse.backends.cuda.bins import Shape, bin_rows, shape_of
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.frameworks import framework_named
from tilesparse.runtime.generator.source import Source


def test_a_row_goes_to_the_smallest_table_that_it_at_most_half_fills():
    found = bin_rows(torch.tensor([9, 0, 1, 2**31 - 1, 8, 16, 17]))
    assert [(size, rows.tolist()) for size, rows in found] == [(2**32, [3]), (64, [6]), (32, [0, 5]), (16, [2, 4])]


def test_tables_are_in_shared_memory_while_they_fit_and_bounded_in_global_memory():
    def shape(size, rows=10_000):
        return shape_of(size, rows, 8, 8, 227 << 10)

    assert shape(16, 33) == Shape(team=4, teams=32, blocks=2, is_shared=True)
    assert shape(1 << 14) == Shape(team=512, teams=1, blocks=10_000, is_shared=True)
    assert shape(1 << 15) == Shape(team=512, teams=1, blocks=1024, is_shared=False)
    assert shape(1 << 30).blocks == 1


@pytest.mark.parametrize(("shared_bytes", "dtype"), [(300, "float32"), (600, "float64")])
def test_every_bin_gives_the_plain_product_and_its_gradient(monkeypatch, rng, shared_bytes, dtype):
    # Rows of 3, 0, 2 and 12 columns; of 12 from 84 products; and two of over 64.
    right = from_lists(
        [[5, 900, 7], [], [1, 1, 0], rng.permutation(12) * 64, *rng.permutation(900)[:72].reshape(2, -1)]
    )
    left = from_lists([[0], [1], [2], [3], [3] * 7, [4, 5], [5, 0, 4]])
    a, b = (rng.integers(-3, 4, side.nnz).astype(dtype) for side in (left, right))
    operands = [((side.rows, side.cols), rows_of(side), side.indices, v) for side, v in ((left, a), (right, b))]
    _, row, col, expected = spgemm(*operands)

    launches = []
    gpu_simulator.simulate(monkeypatch, shared_bytes)
    monkeypatch.setattr(hashing, "launch", lambda *args: (launches.append(args), gpu_simulator.launch(*args)))
    monkeypatch.setattr(hashing, "_TRIED_FIRST", 32)
    monkeypatch.setattr(bins, "_GLOBAL_BYTES", 1)
    on_device = (side._make([*map(torch.from_numpy, side[:2]), side.cols]) for side in (left, right))
    passes = hashing.Passes(VectorOps(framework_named("torch"), "cpu"), *on_device)
    indptr = passes.count()
    assert [args[3].rows.tolist() for args in launches] == [[3, 4, 5, 6], [0, 2], [5, 6]]
    result = left._make([indptr, passes.fill(indptr, len(col), sort=True), right.cols])
    assert (indptr.diff().tolist(), result.indices.tolist()) == (np.bincount(row).tolist(), col.tolist())
    assert passes.multiply(result, torch.from_numpy(a), torch.from_numpy(b)).tolist() == expected.tolist()

    upstream = rng.integers(-3, 4, len(col)).astype(dtype)
    gradient = [spgemm((*operands[0][:3], unit), operands[1])[3] @ upstream for unit in np.eye(left.nnz)]
    assert passes.left_gradient(result, torch.from_numpy(upstream), torch.from_numpy(b)).tolist() == gradient
    assert len({(args[0], args[-1] is None) for args in launches}) == 6
    assert max(args[2].shared_bytes for args in launches) <= shared_bytes


def test_the_trial_kernel_runs(monkeypatch):
    monkeypatch.setattr(launch, "launch", gpu_simulator.launch)
    assert launch.try_a_kernel("cpu")


@Source
def write_at(array, index):
    array[index] = 1


def test_the_simulator_finds_a_stray_index():
    with pytest.raises(AssertionError, match="out of bounds"):
        gpu_simulator.launch(write_at, "cpu", launch.Grid(1, 1, 0), torch.zeros(2), 2)
