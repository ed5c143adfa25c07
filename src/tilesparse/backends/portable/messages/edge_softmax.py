"""The softmax among the entries of each row."""

from typing import Any

from tilesparse.backends.portable.messages.aggregate import aggregate
from tilesparse.backends.portable.messages.row_schedule import Walk


def edge_softmax(walk: Walk, scores: Any) -> Any:
    """For each column of a matrix of scores."""

    def of_own_row(numbers: Any, reduce: str) -> Any:
        return walk.steps.gather(
            aggregate(walk, None, numbers, "add", reduce, False).reshape(walk.rows, -1), walk.owners
        )

    terms = walk.steps.exp(scores - of_own_row(scores, "max"))
    return terms / of_own_row(terms, "sum")
