"""The usual preparations of an adjacency matrix."""

from typing import Any

import numpy as np

from tilesparse.api import arithmetic
from tilesparse.api.checks import check_choice
from tilesparse.api.construct import asmatrix
from tilesparse.api.matrix import SparseMatrix
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import HALF_TYPES
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure


def add_self_loops(A: Any) -> SparseMatrix:
    """`A + I` for a square matrix: every node gains an entry of one, after all the existing entries."""
    matrix = asmatrix(A)
    nodes, values = matrix.shape[0], matrix._operand.values
    if matrix.shape[1] != nodes:
        raise ValueError(f"A must be square to have self-loops, got shape {matrix.shape}")
    row, col = (np.concatenate([ids, np.arange(nodes, dtype=np.int32)]) for ids in matrix._operand.coordinates())
    if values is not None:
        values = arithmetic.join(values, framework_of(values).xp.ones(nodes, dtype=values.dtype))
    return SparseMatrix(Operand.of(Structure(matrix.shape, (row, col)), values), matrix._home, matrix._labels)


def normalize(A: Any, kind: str = "sym") -> SparseMatrix:
    """Divide each entry by its row's sum ("row"), its column's ("col"), or the root of both ("sym").

    A row or column that sums to zero gives zeros. A pattern gives float32, and integers give float64.
    """
    check_choice(kind, "kind", ("sym", "row", "col"))
    matrix = asmatrix(A)
    values = matrix._numbers()
    framework = framework_of(values)
    element = framework.type_name(values)
    if element == "bool" or "int" in element:
        element = "float64"
    result = values = framework.cast(values, "float32" if element in HALF_TYPES else element)
    for axis, name, ids in zip((1, 0), ("row", "col"), matrix._operand.coordinates(), strict=True):
        if kind not in (name, "sym"):
            continue
        sums = arithmetic.total(matrix._operand, values, axis)
        if kind == "sym" and not element.startswith("complex") and (sums < 0).any():
            at = int(np.argmax(framework.to_numpy(sums) < 0))
            raise ValueError(f"kind='sym' needs sums that are not negative, but {name} {at} sums to {sums[at]:g}")
        # Zeros are replaced before the power too, or their gradient would be NaN.
        factors = framework.xp.where(sums == 0, 1, sums) ** (-0.5 if kind == "sym" else -1)
        result = result * framework.xp.where(sums == 0, 0, factors)[framework.from_numpy(ids)]
    return matrix._holding(framework.cast(result, element))
