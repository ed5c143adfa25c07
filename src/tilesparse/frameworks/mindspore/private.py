"""Every private interface of MindSpore that the package uses. They hold for `mindspore>=2.7,<2.11`.

Before raising that bound, here and in pyproject.toml, run `.ci/devices mindspore` on the new release.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

import mindspore
from mindspore._c_expression import DeviceContextManager, MixedPrecisionType, MSContext, PyNativeExecutor_, ms_ctx_param
from mindspore.common import _Function
from mindspore.train import amp

_EXECUTOR, _CONTEXT = PyNativeExecutor_.get_instance(), MSContext.get_instance()

# The base class of an operator with its own gradient. Unlike `Cell.bprop`, it is told which gradients are wanted.
Function = _Function
# Whether operators are being recorded for a gradient.
is_grad_enabled: Callable[[], bool] = _EXECUTOR.requires_grad

# Functions of MindSpore that we look for on the call stack, each with the end of its module's name.
_COMPILERS = {
    "compile": ".api",  # `jit` captures a syntax tree
    "_fn": "pijit_context",  # or bytecode
    "jit_trace_wrap": ".jit_trace",  # or a trace
    "eval_script": ".parser",  # A compiled graph runs an expression that it left to Python, and drops its gradient.
}
_DIFFERENTIATORS = {"_pynative_forward_run": ".composite.base"}  # `grad` runs a function
# The module that holds the parser's tables has moved between releases.
_PARSER_TABLES = "mindspore.graph._parse.resources", "mindspore._extends.parse.resources"


def device_target() -> str:
    """The current target: "CPU", "Ascend" or "GPU". The public getters log warnings, or take tens of microseconds."""
    return str(_CONTEXT.get_param(ms_ctx_param.device_target))


def is_built_for(target: str) -> bool:
    """Whether MindSpore has loaded the libraries for a target. Unlike the public test, it logs nothing."""
    return bool(_CONTEXT.is_pkg_support_device(target))


def has_started(target: str) -> bool:
    """Whether a target has been initialised, as it is by its first operator."""
    context = DeviceContextManager.get_instance().get_device_context(target)
    return context is not None and bool(context.initialized())


def is_compiling() -> bool:
    """Whether `mindspore.jit` or graph mode is capturing the caller, or running it from a compiled graph."""
    return _count_callers(_COMPILERS) > 0


def derivative_order() -> int:
    """How many calls of `grad` are running. MindSpore's own count stays raised after an error in one."""
    return _count_callers(_DIFFERENTIATORS)


def _count_callers(functions: dict[str, str]) -> int:
    count = 0
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if ending := functions.get(frame.f_code.co_name):
            module = frame.f_globals.get("__name__", "")
            count += module.startswith("mindspore.") and module.endswith(ending)
        frame = frame.f_back
    return count


def replace_in_parser(functions: Iterable[object], replacement: Callable[..., object]) -> None:
    """Have `jit` compile `replacement` wherever a syntax tree calls one of these functions."""
    for name in _PARSER_TABLES:
        if tables := sys.modules.get(name):
            getattr(tables, "convert_object_map", {}).update(dict.fromkeys(functions, replacement))


def defer_matmul_to_our_types() -> None:
    """Patch `Tensor.__matmul__`, which raises for an operand of ours, so that `X @ A` reaches `A.__rmatmul__`."""
    original = mindspore.Tensor.__matmul__

    def __matmul__(self: mindspore.Tensor, other: object) -> object:
        return NotImplemented if type(other).__module__.startswith("tilesparse.") else original(self, other)

    mindspore.Tensor.__matmul__ = __matmul__


@contextmanager
def without_mixed_precision() -> Iterator[None]:
    """Suspend `Cell.to_float` and `amp`, which cast every operator's inputs and would make us sum in a half type."""
    _EXECUTOR.set_mixed_precision_type(MixedPrecisionType.NOTSET, True)  # The flag pushes a setting, or pops it.
    try:
        with amp.AmpDecorator(amp.AmpLevel.AmpO0, mindspore.float32, [], []):
            yield
    finally:
        _EXECUTOR.set_mixed_precision_type(MixedPrecisionType.NOTSET, False)
