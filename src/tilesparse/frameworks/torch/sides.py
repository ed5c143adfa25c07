"""Which side of `@` a matrix stood on, inside `torch.compile`. This file alone reads TorchDynamo's private frames.

The compiler does not call `__matmul__` when either side is a tensor. It calls `__torch_function__` with the tensor
moved to the front, so that `A @ X` and `X @ A` arrive alike. Only its own frame knows whether it swapped them.
"""

import inspect
import operator

import torch

_HANDLER, _SWAPPED = "_handle_insert_op_in_graph", "tmp"  # Its function, and the local that a swap sets.


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def side_of_matrix() -> str:
    """ "left" or "right", found while the compiler traces. With a compiler that is built otherwise, "unknown"."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != _HANDLER:
        frame = frame.f_back
    if frame is None or _SWAPPED not in frame.f_code.co_varnames:
        return "unknown"
    if getattr(frame.f_locals.get("self"), "fn", None) is not operator.matmul:
        return "unknown"
    return "left" if _SWAPPED in frame.f_locals else "right"
