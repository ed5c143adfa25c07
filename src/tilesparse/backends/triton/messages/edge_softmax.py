"""The softmax among the entries of each row, in four sweeps that each share out a hub."""

from typing import Any

from tilesparse.backends.triton.messages.aggregate import aggregate
from tilesparse.backends.triton.messages.row_schedule import Walk
from tilesparse.backends.triton.messages.sddmm import pairs


def edge_softmax(walk: Walk, scores: Any) -> Any:
    """For each column of a matrix of scores."""
    terms = pairs(walk, aggregate(walk, None, scores, "add", "max", False)[:, :, 0], scores, "sub", "entry")
    return pairs(walk, aggregate(walk, None, terms, "add", "sum", False)[:, :, 0], terms, "div", "entry")
