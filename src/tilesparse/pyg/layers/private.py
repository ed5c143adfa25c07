"""The private interfaces of PyG, and of PyTorch's modules, that the layers use.

They hold for `torch>=2.7,<2.14` and for the releases of PyG in `pyg.installation`.
"""

from collections.abc import Sequence
from types import MethodType
from typing import cast

from torch import nn
from torch_geometric.nn import MessagePassing

_MODULE_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
_STEP_HOOKS = tuple(
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for kind in ("hooks", "pre_hooks")
)


def is_watched(module: nn.Module) -> bool:
    """Whether calling a module does more than its class's `forward`.

    It may have a hook or a `forward` of its own, or be compiled. `torch.fx`, and so `to_hetero`, replaces the
    `__call__` of all modules while it traces.
    """
    own, everywhere = vars(module), vars(nn.modules.module)
    is_hooked = any(own[name] or everywhere[f"_global{name}"] for name in _MODULE_HOOKS)
    is_traced = nn.Module.__call__ is not nn.Module._wrapped_call_impl
    is_replaced = "forward" in own and own["forward"] != MethodType(type(module).forward, module)
    return is_hooked or is_traced or is_replaced or module._compiled_call_impl is not None


def has_step_hooks(layer: MessagePassing) -> bool:
    """Whether a hook is registered on any step of a layer's message passing."""
    own = vars(layer)
    return any(own[name] for name in _STEP_HOOKS)


def declared_sizes(layer: MessagePassing, graph: object, size: Sequence[int] | None) -> list[int | None]:
    """The numbers of sources and of destinations that a call states. It raises PyG's errors for a malformed graph."""
    return cast("list[int | None]", layer._check_input(graph, size))


def keep_attention(layer: MessagePassing, weights: object) -> None:
    """Leave the weights where `TransformerConv.forward` looks for them."""
    layer._alpha = weights
