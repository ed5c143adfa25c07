"""SDDMM: for each entry (i, j), a dot product or an elementwise operation of X[i] and Y[j]."""

from tilesparse.backends.portable.messages.aggregate import OPS
from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import sum_type_name


def edge_dot(schedule: RowSchedule, x: Tensor, y: Tensor) -> Tensor:
    framework, ops = schedule.framework, schedule.ops
    x, y = (framework.cast(each, sum_type_name(framework.type_name(x))) for each in (x, y))
    batches = schedule.batches(x.shape[1] * x.shape[2], schedule.owners, schedule.columns)
    return ops.concatenate([ops.row_sums(ops.gather(x, row) * ops.gather(y, col)) for row, col in batches], 0)


def edge_combine(schedule: RowSchedule, x: Tensor, y: Tensor | None, op: str) -> Tensor:
    own = schedule.ops.gather(x, schedule.owners)
    return own if y is None else OPS[op](own, schedule.ops.gather(y, schedule.columns))
