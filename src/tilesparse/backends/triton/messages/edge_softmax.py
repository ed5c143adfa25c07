"""Softmax over each row's entries, in four passes (max, exp, sum, divide), each parallel within a hub."""

from torch import Tensor

from tilesparse.backends.triton.messages.aggregate import aggregate
from tilesparse.backends.triton.messages.row_schedule import RowSchedule
from tilesparse.backends.triton.messages.sddmm import edge_combine


def edge_softmax(schedule: RowSchedule, scores: Tensor) -> Tensor:
    [peaks] = aggregate(schedule, None, scores, "add", "max", False)
    terms = edge_combine(schedule, peaks[:, :, 0], scores, "sub", "entry")
    [totals] = aggregate(schedule, None, terms, "add", "sum", False)
    return edge_combine(schedule, totals[:, :, 0], terms, "div", "entry")
