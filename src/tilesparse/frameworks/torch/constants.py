"""Functions that `torch.compile` runs while it traces, and whose results it takes as constants.

Their decorator imports the compiler, which takes a second, so this module is imported only during a trace.
"""

from concurrent.futures import ThreadPoolExecutor

import torch

from tilesparse.frameworks.handles import resolve_handle
from tilesparse.frameworks.torch.private import matrix_side_in_dynamo


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def prepare_for_export(handle_number: int) -> bool:
    """Have a matrix make its index and value tensors now, so that an exporter stores them as the program's constants.

    They are made on another thread, which the exporter does not watch. On its own thread it would record the
    operators that make them, or make them fake tensors without data.
    """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(resolve_handle(handle_number).make_tensors).result()
    return True


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def side_of_matrix() -> str:
    """The side of `@` on which the matrix stood: "left", "right", or "unknown" if the compiler's internals differ.

    The compiler does not call `__matmul__` when either operand is a tensor. It calls `__torch_function__` with the
    tensor moved to the front, so `A @ X` and `X @ A` arrive alike, and only the compiler knows if it swapped them.
    """
    return matrix_side_in_dynamo()
