"""The built-in message and reduce functions, such as `u_mul_e` and `sum`. They only name what a graph should do."""

import itertools
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self, TypeVar

from tilesparse.dgl.base import refuse_other_names

__getattr__ = refuse_other_names(__name__)

F = TypeVar("F", bound=Callable[..., object])

OPERATORS = ("add", "sub", "mul", "div", "dot")
REDUCERS = ("sum", "mean", "max", "min")
TARGET_PAIRS = tuple(itertools.permutations("uve", 2))
TARGET_NAMES = {"u": "source node", "v": "destination node", "e": "edge"}


class TargetCode:
    """DGL's numbers for where an operand lies."""

    SRC, DST, EDGE = range(3)
    CODE2STR: ClassVar = dict(enumerate("uve"))


class BuiltinFunction:
    """A message or reduce function that a graph runs with its own operators. Each has a `name`."""

    __slots__ = ()


class _MessageFields(NamedTuple):
    op: str
    targets: tuple[str, ...]
    fields: tuple[str, ...]
    out_field: str


class Message(_MessageFields, BuiltinFunction):
    """An operator, or "copy", on features of an edge's source ("u"), destination ("v") or itself ("e")."""

    @property
    def name(self) -> str:
        return f"copy_{self.targets[0]}" if self.op == "copy" else f"_{self.op}_".join(self.targets)


class CopyMessageFunction(Message):
    """A `Message` that copies, with DGL's attributes. `target` is a `TargetCode`."""

    target: int
    in_field: str

    def __new__(cls, target: int, in_field: str, out_field: str) -> Self:
        made = super().__new__(cls, "copy", (TargetCode.CODE2STR[target],), (in_field,), out_field)
        made.target, made.in_field = target, in_field
        return made

    def __getnewargs__(self) -> tuple[object, ...]:
        return self.target, self.in_field, self.out_field


class BinaryMessageFunction(Message):
    """A `Message` of two operands, with DGL's attributes. `lhs` and `rhs` are `TargetCode`s."""

    binary_op: str
    lhs: int
    rhs: int
    lhs_field: str
    rhs_field: str

    def __new__(cls, binary_op: str, lhs: int, rhs: int, lhs_field: str, rhs_field: str, out_field: str) -> Self:
        targets = TargetCode.CODE2STR[lhs], TargetCode.CODE2STR[rhs]
        made = super().__new__(cls, binary_op, targets, (lhs_field, rhs_field), out_field)
        made.binary_op, made.lhs, made.rhs, made.lhs_field, made.rhs_field = binary_op, lhs, rhs, lhs_field, rhs_field
        return made

    def __getnewargs__(self) -> tuple[object, ...]:
        return self.binary_op, self.lhs, self.rhs, self.lhs_field, self.rhs_field, self.out_field


class _ReducerFields(NamedTuple):
    name: str
    msg_field: str
    out_field: str


class Reducer(_ReducerFields, BuiltinFunction):
    """One of `REDUCERS` over each node's messages."""


MessageFunction = Message
ReduceFunction = SimpleReduceFunction = Reducer


def named(function: F, module: str, name: str, doc: str) -> F:
    """Make a generated function look like a written one, to `help` and to `pickle`."""
    function.__module__, function.__name__, function.__qualname__, function.__doc__ = module, name, name, doc
    return function


def copy_u(u: str, out: str) -> Message:
    """The message `out` is the source node's feature `u`."""
    return CopyMessageFunction(TargetCode.SRC, u, out)


def copy_e(e: str, out: str) -> Message:
    """The message `out` is the edge's feature `e`."""
    return CopyMessageFunction(TargetCode.EDGE, e, out)


def _binary(op: str, lhs: str, rhs: str) -> Callable[[str, str, str], Message]:
    def function(lhs_field: str, rhs_field: str, out: str) -> Message:
        return BinaryMessageFunction(op, "uve".index(lhs), "uve".index(rhs), lhs_field, rhs_field, out)

    operands = f"the {TARGET_NAMES[lhs]}'s feature `lhs_field` and the {TARGET_NAMES[rhs]}'s `rhs_field`"
    return named(function, __name__, f"{lhs}_{op}_{rhs}", f"The message `out` is {op!r} of {operands}.")


def _reducer(name: str) -> Callable[[str, str], Reducer]:
    def function(msg: str, out: str) -> Reducer:
        return Reducer(name, msg, out)

    return named(function, __name__, name, f"Each node's feature `out` is the {name} of its messages `msg`, or else 0.")


_GENERATED = [*(_binary(op, *pair) for op in OPERATORS for pair in TARGET_PAIRS), *map(_reducer, REDUCERS)]
globals().update({each.__name__: each for each in _GENERATED})
__all__ = ["BinaryMessageFunction", "BuiltinFunction", "CopyMessageFunction", "TargetCode", "copy_e", "copy_u"]
__all__ += [each.__name__ for each in _GENERATED]
