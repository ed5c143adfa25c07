"""PyTorch's functions for products, and `@` inside `torch.compile`, which call a matrix's `__torch_function__`."""

import operator
import sys
from typing import Any


def torch_function(cls: type, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
    """The result of a product. Anything else gives `NotImplemented`, which breaks a graph and leaves it to Python."""
    torch = sys.modules["torch"]
    if function in (torch.sparse.mm, torch.mm, torch.spmm) and len(args) == 2 and not kwargs:
        return args[1].__rmatmul__(args[0]) if isinstance(args[0], torch.Tensor) else args[0].__matmul__(args[1])
    if not torch.compiler.is_dynamo_compiling() or kwargs or len(args) != 2:
        return NotImplemented
    first, second = args
    if function is operator.matmul:  # A strict export passes the operands as they were written.
        return second.__rmatmul__(first) if isinstance(first, torch.Tensor) else first.__matmul__(second)
    if function is torch.Tensor.__rmatmul__:
        return second.__matmul__(first)
    if function is torch.Tensor.matmul:
        from tilesparse.frameworks.torch.constants import side_of_matrix  # It imports the compiler.

        side = side_of_matrix()
        if side != "unknown":
            return second.__matmul__(first) if side == "left" else second.__rmatmul__(first)
    return NotImplemented
