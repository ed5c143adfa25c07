"""Sums and scalings of a matrix's values. Those with live values stay differentiable."""

from typing import Any

import numpy as np

from tilesparse.api.checks import check_count
from tilesparse.formats.csr import Array
from tilesparse.frameworks import convert, framework_of
from tilesparse.frameworks import numpy as numpy_adapter
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES
from tilesparse.ops.operand import Operand
from tilesparse.ops.spmm import spmm
from tilesparse.ops.structure import Structure


def _row_sums(operand: Operand, values: Any) -> Any:
    """Each row's sum of `values`, in their framework and type."""
    framework = framework_of(values)
    element = framework.type_name(values)
    if framework is not numpy_adapter and element not in FLOAT_TYPES:
        return framework.from_numpy(_row_sums(operand, framework.to_numpy(values)))
    ones = framework.xp.ones((operand.shape[1], 1), dtype=values.dtype)
    if values is not operand.values:
        operand = operand.with_values(values)
    return spmm(framework, operand, ones)[:, 0]


def sum_into(values: Any, bins: Array, count: int) -> Any:
    """`count` sums, to which each value adds as `bins` says."""
    structure = Structure((count, 1), (bins.astype(np.int32), np.zeros(len(bins), np.int32)))
    return _row_sums(Operand.of(structure, values), values)


def total(operand: Operand, values: Any, axis: int | None) -> Any:
    """Sums along an axis, or of everything. Integers are summed in 64 bits, as NumPy does."""
    framework = framework_of(values)
    element = framework.type_name(values)
    if element == "bool" or ("int" in element and element != "uint64"):
        values = framework.cast(values, "int64")
    if axis is None:
        return (
            framework.cast(framework.cast(values, "float32").sum(), element) if element in HALF_TYPES else values.sum()
        )
    along_rows = check_count(axis, "axis", -2, 1) % 2
    return _row_sums(operand if along_rows else operand.transposed(), values)


def diagonal(operand: Operand, values: Any, k: int) -> Any:
    """The diagonal that starts `k` columns to the right."""
    (rows, cols), (row, col) = operand.shape, operand.coordinates()
    k = max(-rows, min(check_count(k, "k", -(2**63)), cols))
    on_it = np.flatnonzero(col - row == k)
    length = min(rows + min(k, 0), cols - max(k, 0))
    return sum_into(values[framework_of(values).from_numpy(on_it)], np.minimum(row[on_it], col[on_it]), length)


def scale(values: Any, factor: Any) -> Any:
    """`factor * values`, for a number or an array of one."""
    if framework_of(factor).is_live(factor):
        return convert(values, framework_of(factor)) * factor
    return values * (factor.item() if hasattr(factor, "item") else factor)


def merge_duplicates(row: Array, col: Array, cols: int, values: Any) -> tuple[Array, Array, Any]:
    """One entry for each cell, by row and then by column."""
    cells, bins = np.unique(row.astype(np.int64) * cols + col, return_inverse=True)
    row, col = np.divmod(cells, max(cols, 1))
    return row.astype(np.int32), col.astype(np.int32), sum_into(values, bins, len(cells))


def join(first: Any, second: Any) -> Any:
    """Two vectors of values end to end, in the framework of the first unless only the second is live."""
    framework = framework_of(second if framework_of(second).is_live(second) else first)
    return framework.xp.concatenate([convert(first, framework), convert(second, framework)])


def add(first: Operand, second: Operand, first_values: Any, second_values: Any) -> Operand:
    """The sum, with one entry for each cell that either has. Entries that cancel stay."""
    row, col = (np.concatenate(pair) for pair in zip(first.coordinates(), second.coordinates(), strict=True))
    row, col, values = merge_duplicates(row, col, first.shape[1], join(first_values, second_values))
    return Operand.of(Structure(first.shape, (row, col)), values)
