"""Softmax over each row's entries."""

from tilesparse.backends.portable.messages.aggregate import aggregate
from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.formats.tensor import Tensor


def edge_softmax(schedule: RowSchedule, scores: Tensor) -> Tensor:
    def of_own_row(numbers: Tensor, reduce: str) -> Tensor:
        return schedule.ops.gather(
            aggregate(schedule, None, numbers, "add", reduce, False)[0].reshape(schedule.rows, -1), schedule.owners
        )

    terms = schedule.ops.exp(scores - of_own_row(scores, "max"))
    return terms / of_own_row(terms, "sum")
