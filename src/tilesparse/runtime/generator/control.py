"""Branches and loops. Where paths meet, the values that differ between them become phis.

The values are any nesting of tuples, dictionaries and arrays over run-time values and constants. A constant stays one
while every path agrees on it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilesparse.runtime.generator.arrays import ArrayValue, Pointer
from tilesparse.runtime.generator.builder import Block, Phi, current, current_block, end_block, enter, fork
from tilesparse.runtime.generator.loops import Range
from tilesparse.runtime.generator.values import BOOL, CONSTANTS, INT64, Scalar, Value, common_type, scalar, type_of


class Edge(NamedTuple):
    """An open block from which control goes on to a place that is not written yet, and the values that it brings."""

    block: Block
    values: object


@dataclass(frozen=True)
class Unusable:
    """Stands for a variable that has no one type. That is an error only if the variable is read."""

    reason: str


UNASSIGNED = Unusable("is not assigned on every path to here")


def parts_of(value: object) -> Sequence[object] | None:
    """What a tuple, an array or a range is made of, or None for anything else."""
    if isinstance(value, Range):
        return value.start, value.stop, value.step, value.item
    if isinstance(value, ArrayValue):
        return value.data, value.shape, value.strides
    return value if isinstance(value, tuple) else None


def rebuilt(like: object, parts: Sequence[object]) -> object:
    """The inverse of `parts_of`."""
    if isinstance(like, Range):
        return Range(*parts)  # type: ignore[arg-type]
    if isinstance(like, ArrayValue):
        return ArrayValue(like.dtype, *parts)  # type: ignore[arg-type]
    assert isinstance(like, tuple)
    return tuple.__new__(type(like), parts)


def leaves(value: object) -> Iterator[object]:
    """The run-time values and constants within a value."""
    if (parts := parts_of(value)) is None:
        yield value
    else:
        for part in parts:
            yield from leaves(part)


def mapped(value: object, change: Callable[[object], object]) -> object:
    """The value with each of its `leaves` changed."""
    parts = parts_of(value)
    return change(value) if parts is None else rebuilt(value, [mapped(part, change) for part in parts])


def _is_number(value: object) -> bool:
    return isinstance(value, (Scalar, *CONSTANTS))


def _have_one_form(first: object, second: object) -> bool:
    """Whether one variable can hold both, given that their parts can."""
    if _is_number(first) and _is_number(second):
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, Range):
        return True
    if isinstance(first, Value | ArrayValue):
        return isinstance(first, Pointer) or repr(first) == repr(second)
    return len(first) == len(second) if isinstance(first, tuple) else bool(first == second)  # type: ignore[arg-type]


def leave(values: object) -> list[Edge]:
    """Leave the current block open, to be joined later. There is no edge if control cannot reach this point."""
    function = current()
    block, function.block = function.block, None
    return [Edge(block, values)] if block else []


def join(edges: Sequence[Edge]) -> object:
    """Go on where the edges meet, and return their merged values."""
    if len(edges) < 2:
        current().block = edges[0].block if edges else None
        return edges[0].values if edges else UNASSIGNED
    target, blocks = current().new_block(), [edge.block for edge in edges]
    merged = _merge(target, blocks, [edge.values for edge in edges])
    for block in blocks:
        block.lines.append(f"br label %{target.label}")
    enter(target)
    return merged


def _merge(target: Block, blocks: Sequence[Block], values: Sequence[object]) -> object:
    first = values[0]
    if all(value is first for value in values):
        return first
    if isinstance(first, dict):
        tables: Sequence[dict[str, object]] = values  # type: ignore[assignment]
        names = dict.fromkeys(name for table in tables for name in table)
        return {name: _merge(target, blocks, [table.get(name, UNASSIGNED) for table in tables]) for name in names}
    for value in values:
        if isinstance(value, Unusable):
            return value
        if not _have_one_form(first, value):
            return Unusable(f"is {first!r} on one path to here and {value!r} on another")
    if parts_of(first) is not None:
        columns = zip(*(parts_of(value) or () for value in values), strict=True)
        parts = [_merge(target, blocks, column) for column in columns]
        return next((part for part in parts if isinstance(part, Unusable)), None) or rebuilt(first, parts)
    if not any(isinstance(value, Value) for value in values) and len({repr(value) for value in values}) == 1:
        return first
    if _is_number(first):
        dtype, converted = common_type(values), []
        for block, value in zip(blocks, values, strict=True):
            enter(block)
            converted.append(scalar(value, dtype))
        values = converted
    held = [value for value in values if isinstance(value, Value)]
    if not held:
        return first
    merged, phis = _phis(target, held[0])
    for block, value in zip(blocks, held, strict=True):
        _feed(phis, value, block)
    if isinstance(merged, Pointer):
        merged.allocations = max(value.allocations for value in held if isinstance(value, Pointer))
    return merged


def _phis(block: Block, like: Value) -> tuple[Value, list[Phi]]:
    phis = [Phi(current().module.name("%p"), like.llvm_type, []) for _ in like.registers]
    block.phis += phis
    return like.held_in(phi.register for phi in phis), phis


def _feed(phis: Sequence[Phi], value: Value, source: Block) -> None:
    for phi, register in zip(phis, value.registers, strict=True):
        phi.sources.append((register, source))


def branch(condition: Scalar | bool, taken: Callable[[], object], other: Callable[[], object]) -> object:
    """`taken() if condition else other()`."""
    if isinstance(condition, bool):
        return taken() if condition else other()
    edges = []
    for block, side in zip(fork(condition.register), (taken, other), strict=True):
        enter(block)
        edges += leave(side())
    return join(edges)


def truth(value: object) -> Scalar | bool:
    """`bool(value)`."""
    return scalar(value, BOOL) if isinstance(value, Scalar) else bool(value)


class Loop:
    """Begins a loop. `variables` then has, for each variable that the loop may change, its value in an iteration."""

    def __init__(self, variables: dict[str, object]) -> None:
        function = current()
        self._header, self._allocations = function.new_block(), len(function.allocations)
        self._phis: dict[int, list[Phi]] = {}
        before = end_block(f"br label %{self._header.label}")

        def carried(leaf: object) -> object:
            first = scalar(leaf) if _is_number(leaf) else leaf
            if not isinstance(first, Value):
                return first
            value, phis = _phis(self._header, first)
            _feed(phis, first, before)
            self._phis[id(value)] = phis
            if isinstance(value, Pointer):
                value.allocations = self._allocations
            return value

        self.variables = {name: mapped(value, carried) for name, value in variables.items()}
        enter(self._header)

    def repeat(self, variables: dict[str, object]) -> None:
        """Go back to the loop's start."""
        for name, value in self.variables.items():
            self._carry(name, value, variables[name])
        end_block(f"br label %{self._header.label}")

    def _carry(self, name: str, held: object, value: object) -> None:
        if isinstance(held, Unusable):
            return
        if isinstance(value, Unusable):
            raise TypeError(f"`{name}` {value.reason}")
        if not _have_one_form(held, value) or (isinstance(held, Scalar) and not _can_hold(held, value)):
            raise TypeError(f"`{name}` is {held!r} before this loop, and {value!r} after an iteration")
        if isinstance(value, Pointer) and value.allocations > self._allocations:
            raise TypeError(f"`{name}` would outlive the iteration that allocated it")
        if (parts := parts_of(held)) is not None:
            for old, new in zip(parts, parts_of(value) or (), strict=True):
                self._carry(name, old, new)
        elif isinstance(held, Value):
            following = scalar(value, held.dtype) if isinstance(held, Scalar) else value
            assert isinstance(following, Value)
            _feed(self._phis[id(held)], following, current_block())


def _can_hold(variable: Scalar, number: object) -> bool:
    return type_of(number) == BOOL or (
        variable.dtype != BOOL and common_type([variable, number], INT64) == variable.dtype
    )
