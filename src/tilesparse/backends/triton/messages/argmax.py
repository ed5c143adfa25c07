"""Gather and scatter by argmax (see `cpu/messages/argmax.py`). Scatter is a masked sum, so it needs no atomics."""

from typing import cast

from torch import Tensor

from tilesparse.backends.portable.messages.argmax import gather_by_columns
from tilesparse.backends.triton.messages.aggregate import reduce_messages
from tilesparse.backends.triton.messages.row_schedule import RowSchedule
from tilesparse.backends.triton.messages.sddmm import edge_dot
from tilesparse.frameworks import framework_named


def gather_argmax(schedule: RowSchedule, array: Tensor, argmax: Tensor, axis: str) -> Tensor:
    """This is a single gather, so the portable definition serves."""
    columns = schedule.columns if axis == "col" else None
    return cast(Tensor, gather_by_columns(framework_named("torch"), columns, array.detach(), argmax))


def scatter_argmax(schedule: RowSchedule, array: Tensor, argmax: Tensor, axis: str) -> Tensor:
    """The transpose of `gather_argmax`. For the columns, `schedule` is that of the transposed matrix."""
    if axis == "col":
        return reduce_messages(schedule, array, argmax, "won", "add", "sum")[0]
    return edge_dot(schedule, array, argmax, won=True)
