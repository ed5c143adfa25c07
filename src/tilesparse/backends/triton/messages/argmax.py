"""The gradient of a maximum or a minimum. See `cpu/winners.py`. Each target gathers what it won."""

from typing import cast

from torch import Tensor

from tilesparse.backends.portable.messages.argmax import gather_by_columns
from tilesparse.backends.triton.messages.aggregate import reduce_messages
from tilesparse.backends.triton.messages.row_schedule import RowSchedule
from tilesparse.backends.triton.messages.sddmm import edge_dot
from tilesparse.frameworks import framework_named


def gather_argmax(schedule: RowSchedule, array: Tensor, argmax: Tensor, axis: str) -> Tensor:
    """What the winners had of an operand. It is one gather, which needs no kernel of ours."""
    columns = schedule.columns if axis == "col" else None
    return cast(Tensor, gather_by_columns(framework_named("torch"), columns, array.detach(), argmax))


def scatter_argmax(schedule: RowSchedule, array: Tensor, argmax: Tensor, axis: str) -> Tensor:
    """The transpose of `gather_argmax`. For the columns, `schedule` is that of the transposed matrix."""
    return (
        reduce_messages(schedule, array, argmax, "won", "add", "sum")[0]
        if axis == "col"
        else edge_dot(schedule, array, argmax, won=True)
    )
