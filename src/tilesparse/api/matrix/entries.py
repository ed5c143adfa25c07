"""New matrices from some of a matrix's entries, in its framework and on its device. Ids are checked, and int64."""

from functools import partial
from typing import TypeVar, cast

import numpy as np

from tilesparse.api.checks.exact_sums import sum_exactly
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.values import (
    gather_values,
    ids_for_live,
    nonzero_flags,
    pairwise_rounds,
    pairwise_sum,
    slice_values,
)
from tilesparse.backends.cpu.structure.filtering import filter_with_values
from tilesparse.backends.cpu.structure.selection import take_with_values
from tilesparse.formats.csr import Array, Band, Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.ops.executor import HOST
from tilesparse.ops.live import Values, derive
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import DeviceIndices, Indices, Structure

M = TypeVar("M", bound=MatrixData)

_NO_IDS = np.empty(0, np.int64)


def indices_of(matrix: MatrixData) -> DeviceIndices:
    """Its structure on the executor of its operators."""
    return matrix._operand.structure.indices(matrix._spec.executor())


def rows_of(matrix: MatrixData) -> Compressed:
    return indices_of(matrix).compressed(matrix._operand.is_transposed)


def sorted_rows_of(matrix: MatrixData) -> Compressed:
    return indices_of(matrix).sorted_rows(matrix._operand.is_transposed)


def made_like(
    matrix: M, shape: tuple[int, int], given: Indices, values: Values | None, labels: Labels = NO_LABELS
) -> M:
    """A matrix with this one's `IndexSpec`. The arrays are not copied, so they must be private."""
    return type(matrix)(Operand.of(Structure(shape, given, matrix._spec.executor()), values), matrix._spec, labels)


def values_at(values: Values | None, entry_ids: Tensor | None) -> Values | None:
    """Those of some entries, where None is all of them. Live values stay live."""
    if values is None or entry_ids is None:
        return values
    return derive(gather_values, values, ids_for_live(entry_ids, values))


def with_entries(matrix: M, taken: Compressed, labels: Labels = NO_LABELS) -> M:
    """The matrix of these rows, with the values of the entries that they name."""
    csr, values = taken.csr, values_at(matrix._operand.source, taken.entry_ids)
    return made_like(matrix, (csr.rows, csr.cols), Compressed(csr, None), values, labels)


def coalesced(matrix: M) -> M:
    """Sorted by row and column, with duplicates summed."""
    indices, rows = indices_of(matrix), sorted_rows_of(matrix)
    if not indices.has_duplicates():
        return matrix if rows.entry_ids is None else with_entries(matrix, rows, matrix._labels)
    v, csr = indices.on.vectors, rows.csr
    cells = v.int64(indices.on.structure.expand_rows(csr)) * csr.cols + v.int64(csr.indices)
    firsts = v.nonzero(v.concatenate([v.zeros(1) + 1, v.int64(v.lengths(cells) > 0)]))
    values = cast(Values, values_at(matrix._source(), rows.entry_ids))
    rounds = pairwise_rounds(v, v.concatenate([firsts, v.zeros(1) + csr.nnz]))
    summation = partial(pairwise_sum, rounds=[[ids_for_live(ids, values) for ids in each] for each in rounds])
    merged = Compressed.of(v.searchsorted(firsts, csr.indptr), v.gather(csr.indices, firsts), csr.cols)
    sums = derive(sum_exactly, summation, values, matrix.is_pattern)
    return made_like(matrix, matrix.shape, merged, sums, matrix._labels)


def without_duplicates(matrix: M) -> M:
    """With one entry in each cell. The matrix stays as it is, in its own order, if that is so already."""
    return coalesced(matrix) if indices_of(matrix).has_duplicates() else matrix


def _plain_bits(matrix: MatrixData) -> Array | None:
    """Constant values of 4 or 8 bytes on a CPU, as integers. Kernels gather those along with the indices."""
    values = cast(Tensor, matrix._operand.source)
    if matrix._spec.executor() is not HOST or getattr(values, "itemsize", 0) not in (4, 8):
        return None
    framework = framework_of(values)
    if framework.device_of(values) != "cpu" or not (numbers := framework.to_numpy(values)).flags.carray:
        return None
    return numbers.view(np.int32 if numbers.itemsize == 4 else np.int64)


def _with_bits(matrix: M, csr: Csr, bits: Array, labels: Labels = NO_LABELS) -> M:
    """The matrix of these rows, with values that were gathered from `_plain_bits`."""
    framework = framework_of(values := cast(Tensor, matrix._operand.source))
    own = framework.from_numpy(bits.view(framework.type_name(values)))
    return made_like(matrix, (csr.rows, csr.cols), Compressed(csr, None), own, labels)


def take(matrix: M, rows: Tensor, cols: Tensor | None = None, *, with_ids: bool = False) -> tuple[M, Tensor]:
    """Some rows, perhaps cut to distinct columns, and their entries' ids, which may be left out unless asked for."""
    if (bits := _plain_bits(matrix)) is None:
        taken = matrix._spec.executor().structure.take_rows(rows_of(matrix), rows, cols)
        return with_entries(matrix, taken), cast(Tensor, taken.entry_ids)
    id_name = matrix._spec.id_name(matrix.nnz) if with_ids else None
    taken, gathered = take_with_values(rows_of(matrix), cast(Array, rows), cast("Array | None", cols), bits, id_name)
    return _with_bits(matrix, taken.csr, gathered), _NO_IDS if taken.entry_ids is None else taken.entry_ids


def row_range(matrix: M, span: range) -> M:
    """Consecutive rows, whose entries lie together."""
    if len(span) == matrix.shape[0]:
        return matrix._with_labels(NO_LABELS)
    on, (csr, entry_ids), values = matrix._spec.executor(), rows_of(matrix), matrix._operand.source
    v, indptr = on.vectors, on.vectors.slice(csr.indptr, span.start, span.start + len(span) + 1)
    first, end = v.item(indptr, 0), v.item(indptr)
    if entry_ids is not None:
        values = values_at(values, v.slice(entry_ids, first, end))
    elif values is not None:
        values = derive(slice_values, values, first, end)
    rows = Compressed.of(indptr - first, slice_values(csr.indices, first, end), csr.cols)
    return made_like(matrix, (len(span), csr.cols), rows, values)


def column_range(matrix: M, span: range, *, with_ids: bool = False) -> tuple[M, Tensor]:
    """Consecutive columns, and their entries' ids as for `take`. No list of the columns is made."""
    band = Band(span.start, span.stop - 1, 0)
    if not with_ids and (bits := _plain_bits(matrix)) is not None:
        csr, gathered = filter_with_values(rows_of(matrix), band, bits, span.start)
        return _with_bits(matrix, csr._replace(cols=len(span)), gathered), _NO_IDS
    csr, entry_ids = matrix._spec.executor().structure.filter_entries(rows_of(matrix), band)
    shifted = csr.indices - span.start if span.start and csr.nnz else csr.indices
    return with_entries(matrix, Compressed.of(csr.indptr, shifted, len(span), entry_ids)), cast(Tensor, entry_ids)


def filtered(matrix: M, kept: Tensor | Band) -> M:
    """The entries whose flags are set, or that lie between two diagonals. A transpose is not formed for this."""
    if matrix._operand.is_transposed:
        return filtered(
            matrix._transposed(), Band(-kept.high, -kept.low, 1) if isinstance(kept, Band) else kept
        )._transposed()
    on = matrix._spec.executor()
    test = kept if isinstance(kept, Band) else on.fetch(kept)
    if (bits := _plain_bits(matrix)) is not None:
        return _with_bits(matrix, *filter_with_values(rows_of(matrix), cast(Array, test), bits, 0), matrix._labels)
    return with_entries(matrix, on.structure.filter_entries(rows_of(matrix), test), matrix._labels)


def without_zeros(matrix: M) -> M:
    """Without the entries whose values are now 0."""
    if matrix.is_pattern or not matrix.nnz:
        return matrix
    flags = nonzero_flags(matrix._current_values())
    return matrix if flags.all() else filtered(matrix, flags)
