"""Our gradients read some inputs and results that PyG's do not, and that a program may therefore edit in place."""

import torch
from torch import Tensor


def copy_of_input(x: Tensor) -> Tensor:
    """For autograd to save, in place of the program's tensor."""
    return x.clone() if torch.is_grad_enabled() else x


def copy_of_result(result: Tensor) -> Tensor:
    """For the program, if autograd has saved the result."""
    return result.clone(memory_format=torch.contiguous_format) if result.requires_grad else result
