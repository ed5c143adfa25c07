"""Dense matrix products that keep their type's precision, however the framework is set up."""

import functools
import operator

import numpy as np

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import Framework, has_float64


def exact_matmul(framework: Framework, left: Tensor, right: Tensor) -> Tensor:
    """A batch of products. If the framework would round the operands, it takes float64, or else sums outer products."""
    ops = framework.ops
    with np.errstate(all="ignore"):
        if ops.is_matmul_exact(left, False):
            return ops.matmul(left, right)
    if has_float64(framework.device_of(left)):
        wide = ops.matmul(framework.cast(left, "float64"), framework.cast(right, "float64"))
        return framework.cast(wide, framework.type_name(left))
    (count, rows, inner), width = left.shape, right.shape[2]
    left, right = framework.permute(left, [2, 0, 1]), framework.permute(right, [1, 0, 2])
    terms = ((ops.rows(left, k, k + 1), ops.rows(right, k, k + 1)) for k in range(inner))
    return functools.reduce(
        operator.add, (column.reshape(count, rows, 1) * row.reshape(count, 1, width) for column, row in terms)
    )
