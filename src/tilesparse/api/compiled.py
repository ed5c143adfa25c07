"""Python's operators between a matrix and a tensor, inside `torch.compile`.

The compiler does not call `__matmul__` when either side is a tensor. It calls `__torch_function__`, and moves the
tensor to the front, so that `A @ X` and `X @ A` arrive alike. Only the shape of `X` tells them apart.
"""

from typing import Any

from tilesparse.frameworks import framework_named


def torch_function(cls: type, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
    """The operator's result, or `NotImplemented`, which leaves the operator to Python and so ends a graph."""
    framework = framework_named("torch")
    if not framework.is_tracing() or kwargs or len(args) != 2:
        return NotImplemented
    tensor_type, (x, matrix) = framework.xp.Tensor, args
    if not isinstance(x, tensor_type):
        return NotImplemented
    if function is tensor_type.matmul and x.ndim:
        rows, cols = matrix._operand.shape
        if x.shape[0] == cols and x.shape[-1] != rows:
            return matrix.__matmul__(x)
        if x.shape[0] != cols and x.shape[-1] == rows:
            return matrix.__rmatmul__(x)
    return NotImplemented
