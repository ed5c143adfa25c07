"""y = A x on the cpu back end. To gradients, compilers and other back ends it is a product of width 1."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu import spmv_amb
from tilesparse.backends.cpu.spmv import spmv
from tilesparse.formats.csr import Array
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.backend import forced_backend
from tilesparse.ops.operand import Operand


def on_cpu(operand: Operand, values: Any, x: Array, out: Array | None = None) -> Array:
    """The product with a vector or a column of float32 or float64. None stands for the operand's constants."""
    return spmv(*arrange(operand, values, x.dtype), x, out)


def again(operand: Operand, x: Any) -> Any:
    """The product, if it is like one that an AMB plan has taken before, and otherwise None.

    A solver's products take tens of microseconds, and the general path's checks would add a fifth to them.
    """
    framework = framework_of(x)
    return None if operand.live is not None or framework.is_tracing() else _again(framework, operand, x)


@untraced
def _again(framework: Framework, operand: Operand, x: Any) -> Any:
    dense, constants = framework.unwatched(x), operand.constants
    if dense is None or dense.shape != operand.shape[1:] or forced_backend() not in (None, "cpu"):
        return None
    known = constants.arranged.get(("amb", operand.flipped, dense.dtype))
    if known is None or constants.value_type not in (None, framework.type_name(x)):
        return None
    return framework.from_kernel(spmv_amb.spmv(known[0], known[1], dense), x)


def arrange(operand: Operand, values: Any, dtype: np.dtype[Any]) -> tuple[Any, Array]:
    """`Operand.arrange`, in the AMB format if the plan has that."""
    constants, key = operand.constants, ("amb", operand.flipped, dtype)
    if values is None and (known := constants.arranged.get(key)):
        return known
    program = constants.planned and constants.planned.amb(operand.flipped)
    if not program:
        return operand.arrange(values, dtype)
    numbers = operand.by_position(values, dtype)
    found = (
        program.layout,
        spmv_amb.arrange(numbers if len(numbers) else np.ones(operand.nnz, dtype), program.positions),
    )
    return constants.arranged.setdefault(key, found) if values is None else found
