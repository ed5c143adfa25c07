"""y = A x on the cpu back end. To gradients, compilers and other back ends it is a product of width 1."""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.products import spmv_amb
from tilesparse.backends.cpu.products.spmv import spmv
from tilesparse.formats.csr import Array
from tilesparse.ops.operand import Operand


def on_cpu(operand: Operand, values: Any, x: Array, out: Array | None = None) -> Array:
    """The product with a vector or a column of float32 or float64. None stands for the operand's constants."""
    return spmv(*arrange(operand, values, x.dtype), x, out)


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
