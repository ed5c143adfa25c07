"""The modes of PyTorch under which PyG's own code runs instead of ours."""

import torch

from tilesparse.frameworks.torch.private import is_intercepted


def is_eager() -> bool:
    """Whether tensors hold numbers, and no compiler, tracer or transform is watching the operators."""
    return not (torch.compiler.is_compiling() or is_intercepted())
