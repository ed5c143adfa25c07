"""The private interfaces of PyTorch that the package uses. They hold for `torch>=2.7,<2.14`.

Before raising that bound, here and in pyproject.toml, run tests/frameworks on the new release. The few that cannot be
here are in `torch_private_modules`, which must not import PyTorch, and in `dgl.torch_private`, which must not import
this layer.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Literal, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

F = TypeVar("F", bound=Callable[..., object])

# Every product asks these, so they are PyTorch's own functions, without a wrapper's cost.
is_jit_tracing = torch._C._is_tracing  # `torch.jit.is_tracing`, without its two Python calls
is_transforming = torch._C._are_functorch_transforms_active  # whether a `torch.func` transform is running
is_view = Tensor._is_view

# A context in which operators on plain tensors give plain tensors, even inside a transform.
outside_transforms = torch._C._DisableFuncTorch

_PROXY = torch._C._TorchDispatchModeKey.PROXY
# TorchDynamo's function that puts an operator in the graph, and the local that it sets when it swaps the operands.
_HANDLER, _SWAPPED = "_handle_insert_op_in_graph", "tmp"


def is_forward_mode() -> bool:
    """Whether a level of forward-mode differentiation is open, so that tensors may have tangents."""
    return forward_ad._current_level >= 0


def is_intercepted() -> bool:
    """Whether forward mode, a dispatch mode, a transform or `torch.jit.trace` is watching PyTorch's operators."""
    return (
        forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack() > 0
        or is_transforming()
        or is_jit_tracing()
    )


def is_proxied() -> bool:
    """Whether `make_fx` is recording operators, as it does for `torch.func.linearize`."""
    return torch._C._len_torch_dispatch_stack() > 0 and torch._C._get_dispatch_mode(_PROXY) is not None


def jvp_depth() -> int:
    """How many calls of `torch.func.jvp` are running, one inside another."""
    stack = torch._C._functorch.get_interpreter_stack() or ()
    return sum(level.key() == torch._C._functorch.TransformType.Jvp for level in stack)


def unwrap_once(tensor: Tensor) -> tuple[Tensor, int | None] | None:
    """The tensor inside a transform's wrapper, with its batch axis if the wrapper is `vmap`'s. None if not wrapped."""
    functorch = torch._C._functorch
    if not functorch.is_functorch_wrapped_tensor(tensor):
        return None
    axis = functorch.maybe_get_bdim(tensor) if functorch.is_batchedtensor(tensor) else None
    return functorch.get_unwrapped(tensor), axis


def is_symbolic_zero(tensor: Tensor) -> bool:
    """Whether this is autograd's stand-in for a tensor of zeros, which has no memory."""
    return tensor._is_zerotensor()


def is_aliasing(overload: torch._ops.OpOverload) -> bool:  # type: ignore[type-arg,unused-ignore]
    """Whether an operator's first result is one of its arguments, or a view of one."""
    return overload._schema.returns[0].alias_info is not None


def write_count(tensor: Tensor) -> int | None:
    """A number that rises when PyTorch writes to the tensor or to a view of it. Inference tensors have none."""
    return None if tensor.is_inference() else tensor._version


def assert_on_device(condition: Tensor, message: str) -> None:
    """Assert a tensor of one bool without waiting for its device. A compiled graph keeps the assertion."""
    torch._assert_async(condition, message)


def refuse_fake_tensors(arguments: tuple[object, ...], function: Callable[..., object]) -> None:
    """If the compiler is trying a function on tensors without numbers, tell it to break the graph there."""
    fake = torch._subclasses.fake_tensor
    if any(isinstance(each, fake.FakeTensor) for each in torch.utils._pytree.tree_leaves(arguments)):
        raise fake.DynamicOutputShapeException(function)  # type: ignore[arg-type]


def script_as(function: Callable[..., object], name: str) -> None:
    """Have TorchScript compile a call of the function as one of the operator with that qualified name."""
    torch.jit._builtins._register_builtin(function, name)


def script_overload(declaration: F) -> F:
    """Declare one signature of the function of this name to TorchScript, as `typing.overload` does to type checkers."""
    torch.jit._overload(declaration)  # type: ignore[attr-defined]
    return declaration


def matrix_side_in_dynamo() -> Literal["left", "right", "unknown"]:
    """On which side of `@` the operand that is no tensor stood, read from TorchDynamo's frames while it traces."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != _HANDLER:
        frame = frame.f_back
    if frame is None or _SWAPPED not in frame.f_code.co_varnames:
        return "unknown"
    if getattr(frame.f_locals.get("self"), "fn", None) is not operator.matmul:
        return "unknown"
    return "left" if _SWAPPED in frame.f_locals else "right"
