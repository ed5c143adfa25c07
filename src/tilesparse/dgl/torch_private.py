"""The private interfaces of PyTorch that the DGL layer uses. They hold for `torch>=2.7,<2.14`.

They are apart from `frameworks.torch.private`, because this layer imports only the public interface of tilesparse.
"""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def has_hooks(module: nn.Module) -> bool:
    """Whether a forward or backward hook is registered on the module itself, or on all modules."""
    return any(getattr(module, name) or getattr(nn.modules.module, f"_global{name}") for name in _HOOKS)


def outside_transforms() -> AbstractContextManager[object]:
    """A context whose tensors outlive any running transform of `torch.func`."""
    return nullcontext() if torch.compiler.is_compiling() else torch._C._DisableFuncTorch()


def is_view(tensor: Tensor) -> bool:
    """Whether autograd treats the tensor as a view of another."""
    return tensor._is_view()
