"""Choose the AMB format's run length and segment width, by modelling the bytes that SpMV would move."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.products.spmv_amb import chunk_height
from tilesparse.backends.cpu.structure.selection import take_rows
from tilesparse.formats.amb import MOST_RUN, MOST_SEGMENT, Amb, Blocking
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.planning.vectors.amb import cut_lanes, cut_windows, pack
from tilesparse.runtime.generator import kernel
from tilesparse.runtime.host import CACHE_LINE, describe_host
from tilesparse.runtime.tuning import tuning_of

_SAMPLED_WINDOWS, _SAMPLED_ENTRIES = 4, 1 << 17
_MOST_LINES = 1 << 20
_WORTHWHILE = 0.03  # Narrower segments are tried while misses are this share of the cost.


class SpmvCostModel(NamedTuple):
    """The cost model of SpMV on a device. The unit is the time to stream one byte of the matrix."""

    height: int  # lanes in a chunk
    itemsize: int
    caches: tuple[tuple[int, float], ...]  # for each level: the bytes that the operand can count on, and a miss's cost
    load_cost: float  # to gather a run, or each part of one whose length is not a power of two
    lane_cost: float  # to add a lane's sum to its row
    # The costs of plain CSR, beyond streaming its bytes.
    entry_cost: float
    row_cost: float
    slot_cost: float = 0  # to start a run's transfer, on a device that has one for each


def spmv_cost_model(model: str, itemsize: int, nnz: int) -> SpmvCostModel:
    """A device's SpMV cost model. The CPU's figures were fitted to timings on AVX2; the others were never timed."""
    if model == "cpu":
        host = describe_host()
        load_cost = 2 if nnz * itemsize < host.l3_bytes else 0.5  # Waiting for main memory hides most of it.
        caches = (host.l1_bytes, 6), (host.l2_bytes // 2, 20)
        return SpmvCostModel(chunk_height(itemsize), itemsize, caches, load_cost, 24, 2, 70)
    if model == "ascend":  # Each run, each lane's sum and each entry of CSR is a transfer, which outweighs its bytes.
        costs = tuning_of(model).costs
        transfer = costs.gather / costs.miss
        return SpmvCostModel(
            32, itemsize, ((128 << 10, 16),), 0, transfer, transfer + 16 * itemsize, transfer, transfer
        )
    # A miss fetches a sector of 32 bytes. The row engine would pad the operand to 16 columns.
    return SpmvCostModel(32, itemsize, ((128 << 10, 16),), 0, 8 + 3 * itemsize, 16 * itemsize, 16 * itemsize)


def ranked_runs(csr: Csr, memory: SpmvCostModel) -> list[int]:
    """Every possible run length, cheapest first on a sample of rows. Columns must be sorted within each row."""
    marks = np.linspace(0, csr.nnz, 1 + min(_SAMPLED_ENTRIES * csr.rows // max(csr.nnz, 1), csr.rows), endpoint=False)
    sample = take_rows(Compressed(csr, None), np.unique(np.searchsorted(csr.indptr, marks, "right") - 1)).csr

    def cost(run: int) -> float:
        slots = cut_lanes(sample, np.array([0, sample.rows]), Blocking(run, MOST_SEGMENT)).slots.sum()
        return float(slots * _slot_cost(run, memory))

    return sorted(range(1, min(MOST_RUN, csr.cols) + 1), key=cost)


def _slot_cost(run: int, memory: SpmvCostModel) -> float:
    return 2 + memory.slot_cost + run * memory.itemsize + memory.load_cost * run.bit_count() ** 2


class Estimate(NamedTuple):
    """The modelled cost of the sampled windows: in AMB for each segment width that was tried, and as plain CSR."""

    segments: dict[int, float]
    plain: float


def estimate(csr: Csr, run: int, memory: SpmvCostModel) -> Estimate:
    """Pack a few windows with ever narrower segments, and simulate the caches on each."""
    row_ptr = cut_windows(csr)
    windows = np.unique(((np.arange(_SAMPLED_WINDOWS) + 0.5) / _SAMPLED_WINDOWS * (len(row_ptr) - 1)).astype(int))
    sample = take_rows(Compressed(csr, None), np.concatenate([np.arange(*row_ptr[at : at + 2]) for at in windows])).csr
    sample_ptr = np.append(0, np.cumsum(np.diff(row_ptr)[windows]))
    costs, segment = {}, MOST_SEGMENT
    while True:
        layout = pack(sample, sample_ptr, Blocking(run, segment), memory.height)[0]
        missed = _miss_cost(_columns(layout), memory)
        costs[segment] = len(layout.indices) * _slot_cost(run, memory) + len(layout.lanes) * memory.lane_cost + missed
        if missed <= _WORTHWHILE * costs[segment] or 2 * segment * memory.itemsize <= memory.caches[0][0]:
            break
        segment //= 2
    plain = sample.nnz * (4 + memory.itemsize + memory.entry_cost) + sample.rows * memory.row_cost
    return Estimate(costs, plain + _miss_cost(sample.indices, memory))


def _columns(layout: Amb) -> Array:
    """Each slot's first column, in the order that the kernel reads them."""
    return np.asarray(np.repeat(layout.bases, np.diff(layout.chunk_ptr) * layout.height) + layout.indices, np.int32)


def _miss_cost(columns: Array, memory: SpmvCostModel) -> float:
    """The cost of cache misses in gathering `columns`, less the compulsory ones, which no format can save."""
    shift = (CACHE_LINE // memory.itemsize).bit_length() - 1

    def misses(lines: int) -> int:
        return _count_misses(columns, shift, np.full(lines, -1, np.int32))

    first = misses(min(int(columns.max(initial=0) >> shift) + 1, _MOST_LINES))
    return sum(cost * max(misses(size // CACHE_LINE) - first, 0) for size, cost in memory.caches)


@kernel
def _count_misses(columns: Array, shift: int, held: Array) -> int:
    """Simulate a direct-mapped cache whose tags are `held`."""
    misses = 0
    for column in columns:
        line = column >> shift
        place = line % len(held)
        misses += held[place] != line
        held[place] = line
    return misses
