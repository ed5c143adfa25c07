"""The private interfaces of PyTorch that the DGL layer uses. They hold for `torch>=2.7,<2.14`.

They are apart from `frameworks.torch.private`, because this layer imports only the public interface of tilesparse.
"""

from torch import Tensor, nn

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def has_hooks(module: nn.Module) -> bool:
    """Whether a forward or backward hook is registered on the module itself."""
    return any(getattr(module, name) for name in _HOOKS)


def is_view(tensor: Tensor) -> bool:
    """Whether autograd treats the tensor as a view of another."""
    return tensor._is_view()
