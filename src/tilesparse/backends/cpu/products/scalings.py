"""Recognises a normalised adjacency: a pattern between a scaling of its rows and one of its columns.

The engines then load no values, and the rows of a tile's group share one sum. The operand is scaled as it is packed.
"""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime.generator import kernel

_LOADS_TO_SCALE = 192  # of each row of the operand, which repay scaling it
_POWERS = (0, 0.5, 1)  # of a row's count of entries, by which a normalisation divides
_ROUNDINGS = 4  # by which a value may differ from the product of its factors, having been computed another way


class Scalings(NamedTuple):
    """The value of an entry (i, j) is `scales[j] / divisors[i]`."""

    divisors: Array
    scales: Array


@kernel
def _fit(csr: Csr, values: Array, divisors: Array, scales: Array, tolerance: float) -> bool:
    """Replace each NaN in `scales` by what the column's first entry implies. False once an entry disagrees."""
    for row in range(len(divisors)):
        for k in range(csr.indptr[row], csr.indptr[row + 1]):
            column, scale = csr.indices[k], float(values[k]) * divisors[row]
            if scales[column] != scales[column]:
                scales[column] = scale
            if not abs(scales[column] - scale) <= tolerance * abs(scales[column]):
                return False
    return True


def find_scalings(csr: Csr, values: Array, entry_ids: Array | None) -> Scalings | None:
    """Those of floating-point values in entry order, if there are any and they would pay."""
    if csr.nnz < _LOADS_TO_SCALE * max(csr.cols, 1):
        return None
    values = gather(values, entry_ids)
    counts = np.maximum(np.diff(csr.indptr), 1)
    for power in _POWERS:
        divisors = counts.astype(float) ** power
        # They are at most 1, so that no sum can overflow sooner.
        divisors = (divisors / 2 ** np.ceil(np.log2(divisors.max()))).astype(values.dtype)
        scales, tolerance = np.full(csr.cols, np.nan, values.dtype), _ROUNDINGS * float(np.finfo(values.dtype).eps)
        if _fit(csr, values, divisors, scales, tolerance if power else 0.0):
            return Scalings(divisors, scales)
    return None
