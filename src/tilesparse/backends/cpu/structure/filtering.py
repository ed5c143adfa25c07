"""Keep some entries of a CSR structure: count each row's, and then copy them. Neither pass branches on an entry."""

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, contiguous_csr
from tilesparse.backends.cpu.structure.rows import TASK_WORK, cut_tasks, pointers_to
from tilesparse.formats.csr import Array, Band, Compressed, Csr, entry_at, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, count_bits, inline, kernel, load, parallel
from tilesparse.runtime.launch import launch

_TASKS_PER_THREAD = 8
_LANES = 8


@inline
def _is_kept(given: Compressed, flags: Array | None, band: Band, row: int, k: int) -> bool:
    if flags is not None:
        return bool(flags[entry_at(given.entry_ids, k)])
    offset = given.csr.indices[k] - band.slope * row
    return bool((band.low <= offset) & (offset <= band.high))


@kernel
def _count(team: Team, cuts: Array, given: Compressed, flags: Array | None, band: Band, lengths: Array) -> None:
    for task, _ in parallel(team, len(cuts) - 1):
        for row in range(cuts[task], cuts[task + 1]):
            count, first, end = 0, given.csr.indptr[row], given.csr.indptr[row + 1]
            while flags is None and first + _LANES <= end:
                offsets = load(given.csr.indices, first, _LANES) - band.slope * row
                count, first = (
                    count + count_bits(((offsets >= band.low) & (offsets <= band.high)).bits()),
                    first + _LANES,
                )
            for k in range(first, end):
                count += _is_kept(given, flags, band, row, k)
            lengths[row] = count


@kernel
def _copy(
    team: Team,
    cuts: Array,
    given: Compressed,
    test: tuple[Array | None, Band],
    values: Array | None,
    shift: int,
    kept: Csr,
    carried: Array,
) -> None:
    """Every entry is written, and the next overwrites one that is not kept. A row ends with its last kept entry."""
    for task, _ in parallel(team, len(cuts) - 1):
        for row in range(cuts[task], cuts[task + 1]):
            k, at, end = given.csr.indptr[row], kept.indptr[row], kept.indptr[row + 1]
            while at < end:
                kept.indices[at] = given.csr.indices[k] - shift
                carried[at] = entry_at(values, entry_at(given.entry_ids, k))
                k, at = k + 1, at + _is_kept(given, test[0], test[1], row, k)


def filter_with_values(given: Compressed, kept: Array | Band, values: Array | None, shift: int) -> tuple[Csr, Array]:
    """The kept entries, with `shift` taken from their columns, and their `values`, or without those their ids."""
    flags, band = (None, kept) if isinstance(kept, Band) else (contiguous(kept), Band(0, 0, 0))
    csr, given = given.csr, given._replace(csr=contiguous_csr(given.csr))
    cuts, lengths = cut_tasks(csr.indptr), np.empty(csr.rows, np.int64)
    threads = 1 + csr.nnz // (_TASKS_PER_THREAD * TASK_WORK)
    launch(_count, threads, cuts, given, flags, band, lengths)
    indptr = pointers_to(lengths)
    kinds = np.int32, id_type(csr.nnz) if values is None else values.dtype
    indices, carried = (memory.long_lived(int(indptr[-1]), np.dtype(kind)) for kind in kinds)
    result = Csr(indptr, indices, csr.cols)
    launch(_copy, threads, cuts, given, (flags, band), values, shift, result, carried)
    return result, carried


def filter_entries(given: Compressed, kept: Array | Band) -> Compressed:
    return Compressed(*filter_with_values(given, kept, None, 0))
