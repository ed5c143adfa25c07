"""The usual preparations of an adjacency matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.api import arithmetic
from tilesparse.api.checks import check_choice
from tilesparse.api.construct import asmatrix
from tilesparse.api.detour import needs_detour, through_numpy
from tilesparse.api.matrix import SparseMatrix
from tilesparse.api.promotion import is_exact
from tilesparse.frameworks import beside, framework_of
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import derive
from tilesparse.ops.operand import Operand
from tilesparse.ops.sddmm import pairs
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import check_fits


@untraced
def add_self_loops(A: Any) -> SparseMatrix:
    """`A + I` for a square matrix: every node gains an entry of one, after all the existing entries."""
    matrix = asmatrix(A)
    nodes, operand = matrix.shape[0], matrix._operand
    if matrix.shape[1] != nodes:
        raise ValueError(f"A must be square to have self-loops, got shape {matrix.shape}")
    check_fits(20 * (matrix.nnz + nodes), f"adding {nodes:,} self-loops")
    row, col = (np.concatenate([ids, np.arange(nodes, dtype=np.int32)]) for ids in operand.coordinates())
    values = None if operand.is_pattern else derive(arithmetic.join, 0, operand.source, nodes)
    return SparseMatrix(Operand.of(Structure(matrix.shape, (row, col)), values), matrix._home, matrix._labels)


def normalize(A: Any, kind: str = "sym") -> SparseMatrix:
    """Divide each entry by its row's sum ("row"), its column's ("col"), or the root of both ("sym").

    A row or column that sums to zero gives zeros. A pattern gives float32, and integers give float64.
    """
    check_choice(kind, "kind", ("sym", "row", "col"))
    matrix = asmatrix(A)
    operand, is_live = matrix._operand.with_live(None), matrix._operand.live is not None
    return matrix._holding(derive(_normalized, operand, matrix._source(), kind, is_live))


def _normalized(operand: Operand, values: Any, kind: str, is_live: bool) -> Any:
    if needs_detour(values):
        return through_numpy(lambda numbers: _normalized(operand, numbers, kind, is_live), values)
    framework = framework_of(values)
    element = "float64" if is_exact(framework.type_name(values)) else framework.type_name(values)
    values = framework.cast(values, "float32" if element in HALF_TYPES else element)
    by_row = _divisors(operand, values, kind, "row", is_live)
    by_col = _divisors(operand.transposed(), values, kind, "col", is_live)
    # Unlike indexing, this can be compiled, has a gradient with repeatable bits, and sends no ids to the device.
    if framework.is_live(values) or framework.NAME == "mindspore":
        divisors = pairs(framework, operand, by_row[:, None], by_col[:, None], "mul").reshape(operand.nnz)
    else:
        row, col = (beside(ids, values) for ids in operand.coordinates())
        divisors = by_row[row] * by_col[col]
    return framework.cast(_unless_zero(divisors, lambda safe: values / safe), element)


def _divisors(operand: Operand, values: Any, kind: str, axis: str, is_live: bool) -> Any:
    """What divides each row of `operand`, which is a row or a column of the matrix as `axis` says."""
    framework = framework_of(values)
    if kind not in (axis, "sym"):
        return framework.xp.broadcast_to(arithmetic.ones_like(values, 1), operand.shape[:1])
    sums = arithmetic.row_sums(operand, values)
    # Live values are normalised again in every product, which must not wait for an accelerator.
    can_look = not framework.is_tracing() and (framework.device_of(sums) == "cpu" or not is_live)
    if kind == "sym" and "complex" not in framework.type_name(sums) and can_look and (sums < 0).any():
        at = int(np.argmax(framework.to_numpy(sums) < 0))
        raise ValueError(f"kind='sym' needs sums that are not negative, but {axis} {at} sums to {sums[at].item():g}")
    return _unless_zero(sums, framework.xp.sqrt) if kind == "sym" else sums


def _unless_zero(numbers: Any, function: Callable[[Any], Any]) -> Any:
    """`function(numbers)`, but zero for a zero. The function never meets one, or its gradient would be NaN."""
    where = framework_of(numbers).xp.where
    return where(numbers == 0, 0, function(where(numbers == 0, 1, numbers)))
