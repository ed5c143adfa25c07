"""The hash kernels in numba-cuda's simulator, with so little shared memory that small rows reach every kind of bin."""

import os

import numpy as np
import pytest
from reference import spgemm
from structures import from_lists, rows_of

from tilesparse.backends.cuda.bins import Bin, Limits, bins_for


@pytest.mark.parametrize(
    ("shared_bytes", "largest"),
    [(48 << 10, {4: 8192, 8: 4096, 12: 4096}), (227 << 10, {4: 32768, 8: 16384, 12: 16384})],
)
def test_tables_are_as_large_as_the_shared_memory_allows(shared_bytes, largest):
    for slot_bytes, size in largest.items():
        bins = bins_for(Limits(shared_bytes, 512), slot_bytes)
        shared = [each for each in bins if each.is_shared]
        assert (bins[0], shared[-1], bins[len(shared)]) == (
            Bin(16, 4, 32, True),
            Bin(size, 512, 1, True),
            Bin(2 * size, 512, 1, False),
        )
        assert all(each.teams * each.size * slot_bytes <= shared_bytes for each in shared)
        assert bins[-1].size >= 2 * (2**31 - 1)


def test_tables_in_global_memory_are_bounded():
    assert Bin(1 << 20, 512, 1, False).blocks(10_000, 8) == 32
    assert Bin(1 << 30, 512, 1, False).blocks(10_000, 8) == 1


@pytest.mark.skipif(os.environ.get("NUMBA_ENABLE_CUDASIM") != "1", reason="needs NUMBA_ENABLE_CUDASIM=1 and numba-cuda")
@pytest.mark.parametrize(("shared_bytes", "dtype", "overflows"), [(256, "float32", 2), (512, "float64", 0)])
def test_every_bin_gives_the_plain_product_and_its_gradient(monkeypatch, rng, shared_bytes, dtype, overflows):
    torch = pytest.importorskip("torch")
    from tilesparse.backends.cuda import bins
    from tilesparse.backends.cuda import spgemm as hashing
    from tilesparse.backends.portable.vector_ops import VectorOps
    from tilesparse.frameworks import framework_named

    # Rows of 3, 0, 2 and 12 columns; of 12 from 84 products; and two of over 64.
    right = from_lists(
        [[5, 900, 7], [], [1, 1, 0], rng.permutation(12) * 64, *rng.permutation(900)[:72].reshape(2, -1)]
    )
    left = from_lists([[0], [1], [2], [3], [3] * 7, [4, 5], [5, 0, 4]])
    a, b = (rng.integers(-3, 4, side.nnz).astype(dtype) for side in (left, right))
    operands = [((side.rows, side.cols), rows_of(side), side.indices, v) for side, v in ((left, a), (right, b))]
    _, row, col, expected = spgemm(*operands)

    launches, launch = [], hashing.launch
    monkeypatch.setattr(hashing, "launch", lambda *args: (launches.append(args), launch(*args)))
    monkeypatch.setattr(hashing, "limits_of", lambda device: Limits(shared_bytes, 8))
    monkeypatch.setattr(bins, "_GLOBAL_BYTES", 1)
    on_device = (side._make([*map(torch.from_numpy, side[:2]), side.cols]) for side in (left, right))
    passes = hashing.Passes(VectorOps(framework_named("torch"), "cpu"), *on_device)
    indptr = passes.count()
    assert sum(len(args[5][0]) for args in launches if not args[4]) == overflows
    result = left._make([indptr, passes.fill(indptr, len(col), sort=True), right.cols])
    assert (indptr.diff().tolist(), result.indices.tolist()) == (np.bincount(row).tolist(), col.tolist())
    assert passes.multiply(result, torch.from_numpy(a), torch.from_numpy(b)).tolist() == expected.tolist()

    upstream = rng.integers(-3, 4, len(col)).astype(dtype)
    gradient = [spgemm((*operands[0][:3], unit), operands[1])[3] @ upstream for unit in np.eye(left.nnz)]
    assert passes.left_gradient(result, torch.from_numpy(upstream), torch.from_numpy(b)).tolist() == gradient
    assert {args[4] > 0 for args in launches} == {True, False}
    assert max(args[4] for args in launches) <= shared_bytes


@pytest.mark.skipif(os.environ.get("NUMBA_ENABLE_CUDASIM") != "1", reason="needs NUMBA_ENABLE_CUDASIM=1 and numba-cuda")
def test_the_trial_kernel_runs():
    from tilesparse.backends.cuda.launch import try_a_kernel

    assert try_a_kernel("cpu")
