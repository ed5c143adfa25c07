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


def may_be_recomputed() -> bool:
    """Whether hooks take the tensors that autograd saves, as those of `torch.utils.checkpoint` do.

    A call may then be run again in the backward pass, and must take the same path.
    """
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("there are hooks"):
            return False
    except RuntimeError:
        return True
