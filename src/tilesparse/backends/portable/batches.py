"""Batching and hub splitting for the portable back end.

It gathers a batch of entries at a time, so the batch and not the matrix bounds its memory. It sums a hub in pieces,
each into a spill row after the result's last, because a single running sum would lose the late terms to rounding.
"""

from collections.abc import Iterator

import numpy as np

from tilesparse.formats.csr import Array, expand
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import ArrayOps, Framework, sum_type_name

# A wider operand is taken in several passes.
_MOST_COLUMNS = 256
_PIECE = 2048  # entries of a hub


def batch_rows(device: str) -> int:
    """Rows of the dense operand in one gather: few on a CPU, to stay in cache; many elsewhere, to save launches."""
    return 1 << 13 if device == "cpu" else 1 << 18


def passes(framework: Framework, x: Tensor) -> Iterator[Tensor]:
    """Yield contiguous ranges of a dense operand's columns, cast to its accumulation type."""
    width, wide = x.shape[1], sum_type_name(framework.type_name(x))
    span = -(-width // -(-width // _MOST_COLUMNS))
    for first in range(0, width, span):
        yield framework.cast(framework.ops.columns(x, first, min(first + span, width)), wide)


def spread(indptr: Array, owners: Array, rows: int) -> tuple[Array, Array]:
    """Split hubs for a scatter-add: returns the output row that each entry adds to, and each spill row's owner.

    The entries in range `i` of `indptr` belong to row `owners[i]`.
    """
    lengths = np.diff(indptr)
    counts = np.maximum(-(-lengths // _PIECE), 1)
    source, within = expand(counts)
    is_spilled = (np.bincount(owners, lengths, rows) > _PIECE)[owners[source]]
    targets = np.where(is_spilled, rows + np.cumsum(is_spilled) - 1, owners[source]).astype(np.int32)
    return np.repeat(targets, np.minimum(lengths[source] - within * _PIECE, _PIECE)), owners[source[is_spilled]]


def merged(ops: ArrayOps, total: Tensor, spill_owners: Tensor) -> Tensor:
    """Add the spill rows of `total` to their owners, and return it without them."""
    rows = total.shape[0] - spill_owners.shape[0]
    if not spill_owners.shape[0]:
        return total
    return ops.index_add(ops.rows(total, 0, rows), spill_owners, ops.rows(total, rows, total.shape[0]) + 0)
