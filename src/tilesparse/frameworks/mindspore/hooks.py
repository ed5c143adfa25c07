"""Where MindSpore has no protocol for a foreign operand: its `@`, its compiler and its mixed precision."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

import mindspore
from mindspore._c_expression import MixedPrecisionType, PyNativeExecutor_
from mindspore.train import amp

EXECUTOR = PyNativeExecutor_.get_instance()

_PYNATIVE_ONLY = (
    "tilesparse runs in PyNative mode only: use its matrices outside mindspore.jit and GRAPH_MODE, "
    "and compile the dense layers around them"
)
# What stands on the stack while `jit` captures a syntax tree, bytecode or a trace: a function, and its module's end.
_COMPILERS = {"compile": ".api", "_fn": "pijit_context", "jit_trace_wrap": ".jit_trace"}
_DIFFERENTIATORS = {"_pynative_forward_run": ".composite.base"}


def _count_callers(functions: dict[str, str]) -> int:
    count = 0
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if ending := functions.get(frame.f_code.co_name):
            module = frame.f_globals.get("__name__", "")
            count += module.startswith("mindspore.") and module.endswith(ending)
        frame = frame.f_back
    return count


def derivative_order() -> int:
    """How many calls of `grad` are under way. MindSpore's own count stays raised after an error in one."""
    return _count_callers(_DIFFERENTIATORS)


def refuse_compilers() -> None:
    """They would take what Python works out for a constant, which no new input or gradient ever reaches."""
    if _count_callers(_COMPILERS):
        raise TypeError(_PYNATIVE_ONLY)


def _refuse(argument: Any) -> NoReturn:
    raise TypeError(_PYNATIVE_ONLY)


def explain_to_parser(*entry_points: object) -> None:
    """Make `jit` refuse these functions with our message, instead of naming some statement that it cannot parse."""
    for name in ("mindspore.graph._parse.resources", "mindspore._extends.parse.resources"):
        if resources := sys.modules.get(name):
            getattr(resources, "convert_object_map", {}).update(dict.fromkeys(entry_points, _refuse))


def yield_matmul() -> None:
    """`Tensor.__matmul__` raises at a matrix of ours, so Python would never ask the matrix for `X @ A`."""
    original = mindspore.Tensor.__matmul__

    def __matmul__(self: Any, other: Any) -> Any:
        return NotImplemented if type(other).__module__.startswith("tilesparse.") else original(self, other)

    mindspore.Tensor.__matmul__ = __matmul__


@contextmanager
def exact_types() -> Iterator[None]:
    """`Cell.to_float` and `amp` cast the inputs of every operator, and would have our sums taken in a half type."""
    EXECUTOR.set_mixed_precision_type(MixedPrecisionType.NOTSET, True)
    try:
        with amp.AmpDecorator(amp.AmpLevel.AmpO0, mindspore.float32, [], []):
            yield
    finally:
        EXECUTOR.set_mixed_precision_type(MixedPrecisionType.NOTSET, False)
