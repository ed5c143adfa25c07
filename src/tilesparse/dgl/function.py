"""The built-in message and reduce functions, such as `u_mul_e` and `sum`. They only name what a graph should do."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from tilesparse.dgl.base import refuse_other_names

__getattr__ = refuse_other_names(__name__)

OPERATORS = ("add", "sub", "mul", "div", "dot")
REDUCERS = ("sum", "mean", "max", "min")
TARGET_PAIRS = tuple(itertools.permutations("uve", 2))


class Message(NamedTuple):
    """An operator, or "copy", on features of an edge's source ("u"), destination ("v") or itself ("e")."""

    op: str
    targets: tuple[str, ...]
    fields: tuple[str, ...]
    out_field: str

    @property
    def name(self) -> str:
        return f"copy_{self.targets[0]}" if self.op == "copy" else f"_{self.op}_".join(self.targets)


class Reducer(NamedTuple):
    """One of `REDUCERS` over each node's messages."""

    name: str
    msg_field: str
    out_field: str


def copy_u(u: str, out: str) -> Message:
    """The source's feature."""
    return Message("copy", ("u",), (u,), out)


def copy_e(e: str, out: str) -> Message:
    """The edge's feature."""
    return Message("copy", ("e",), (e,), out)


def _binary(op: str, targets: tuple[str, ...]) -> Callable[[str, str, str], Message]:
    return lambda lhs_field, rhs_field, out: Message(op, targets, (lhs_field, rhs_field), out)


def _reducer(name: str) -> Callable[[str, str], Reducer]:
    return lambda msg, out: Reducer(name, msg, out)


_GENERATED = {f"_{op}_".join(pair): _binary(op, pair) for op in OPERATORS for pair in TARGET_PAIRS}
globals().update(_GENERATED, **{name: _reducer(name) for name in REDUCERS})
__all__ = ["copy_e", "copy_u", *_GENERATED, *REDUCERS]  # noqa: PLE0604, RUF100
