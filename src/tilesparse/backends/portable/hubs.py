"""Long rows are summed in pieces, in spill rows after the last. In one running sum, late terms would be lost."""

from typing import Any

import numpy as np

from tilesparse.formats.csr import Array, expand
from tilesparse.frameworks.adapter import Steps

_PIECE = 2048


def spread(indptr: Array, owners: Array, rows: int) -> tuple[Array, Array]:
    """For stretches of entries with these owners: the row that each entry adds to, and the owner of each spill row."""
    lengths = np.diff(indptr)
    counts = np.maximum(-(-lengths // _PIECE), 1)
    source, within = expand(counts)
    is_spilled = (np.bincount(owners, lengths, rows) > _PIECE)[owners[source]]
    targets = np.where(is_spilled, rows + np.cumsum(is_spilled) - 1, owners[source]).astype(np.int32)
    return np.repeat(targets, np.minimum(lengths[source] - within * _PIECE, _PIECE)), owners[source[is_spilled]]


def merged(steps: Steps, total: Any, spill_owners: Any) -> Any:
    """The rows of a sum, with its spill rows added to their owners."""
    rows = total.shape[0] - spill_owners.shape[0]
    if not spill_owners.shape[0]:
        return total
    return steps.add_rows(steps.rows(total, 0, rows), spill_owners, steps.rows(total, rows, total.shape[0]) + 0)
