"""The modes of PyTorch under which PyG's own code runs instead of ours."""

import torch

from tilesparse.frameworks.torch import private


def is_eager() -> bool:
    """Whether tensors hold numbers, and no compiler, tracer or transform is recording the operators."""
    if torch.compiler.is_compiling():
        return False
    return not (
        private.is_jit_tracing() or private.is_proxied() or private.is_transforming() or private.is_forward_mode()
    )
