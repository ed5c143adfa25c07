"""Operators on `x[i] + y[j]`, a batch of entries at a time: GATv2's scores, and what their derivatives take."""

from tilesparse.backends.contract import Axis
from tilesparse.backends.portable.batches import merged
from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.formats.scoring import Gate
from tilesparse.formats.tensor import Tensor


def gatv2_scores(schedule: RowSchedule, x: Tensor, y: Tensor, weight: Tensor, slope: float) -> Tensor:
    ops, parts = schedule.ops, []
    for rows, cols in schedule.batches(x.shape[1] * x.shape[2], schedule.owners, schedule.columns):
        both = ops.gather(x, rows) + ops.gather(y, cols)
        parts.append(ops.row_sums(both * _gated(schedule, both, Gate(1.0, slope)) * weight))
    return ops.concatenate(parts, 0)


def gated_sum(schedule: RowSchedule, x: Tensor, y: Tensor, terms: Tensor, axis: Axis, gate: Gate) -> Tensor:
    ops, width, (targets, spill_owners) = schedule.ops, x.shape[1] * x.shape[2], schedule.targets
    total, by_entry = ops.zeros((schedule.rows + spill_owners.shape[0], width), x), terms if axis == "entry" else None
    for into, rows, cols, own in schedule.batches(width, targets, schedule.owners, schedule.columns, by_entry):
        gates = _gated(schedule, ops.gather(x, rows) + ops.gather(y, cols), gate)
        factors = ops.gather(terms, cols) if own is None else own.reshape(*own.shape, 1)
        total = ops.index_add(total, into, (gates * factors).reshape(-1, width))
    return merged(ops, total, spill_owners).reshape(x.shape)


def gated_dot(schedule: RowSchedule, x: Tensor, y: Tensor, terms: Tensor, gate: Gate) -> Tensor:
    """`gate(x[i] + y[j]) . terms[i]` in each head. Only second derivatives need it."""
    ops, parts = schedule.ops, []
    for rows, cols in schedule.batches(x.shape[1] * x.shape[2], schedule.owners, schedule.columns):
        gates = _gated(schedule, ops.gather(x, rows) + ops.gather(y, cols), gate)
        parts.append(ops.row_sums(gates * ops.gather(terms, rows)))
    return ops.concatenate(parts, 0)


def _gated(schedule: RowSchedule, both: Tensor, gate: Gate) -> Tensor:
    framework = schedule.framework
    return framework.xp.where(both > 0, framework.number(gate.above, both), framework.number(gate.below, both))
