"""For each entry (i, j), a function of x[i] and y[j]."""

from typing import Any

from tilesparse.frameworks.adapter import Framework, sum_type_name
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.messages.aggregate import aggregate, counts, row_sums
from tilesparse.ops.primitive import Kernels, define


def dots(framework: Framework, operand: Any, x: Any, y: Any) -> Any:
    """For operands of (n, heads, depth), the dot products of (nnz, heads). Half types, with one head, give float32."""
    return framework.apply(_DOTS, operand, (x, y))


def pairs(framework: Framework, operand: Any, x: Any, y: Any = None, op: str = "add") -> Any:
    """For operands of (n, width), `op(x[i], y[j])`, or without `y` just `x[i]`."""
    return framework.apply(_PAIRS, operand, (x, y), op)


def _dots(framework: Framework, operand: Any, x: Any, y: Any) -> Any:
    kernels = Kernels(framework, operand, x)
    walk = kernels.walk(operand, y)
    if x.shape[2] == 1 and x.itemsize > 2:  # The vectors then run along the heads.
        return kernels.run("sddmm.pairs", (walk,), (x.reshape(x.shape[:2]), y.reshape(y.shape[:2])), "mul")
    return kernels.run("sddmm.dots", (walk,), (x, y))


def _describe_dots(framework: Framework, operand: Any, x: Any, y: Any) -> list[Description]:
    return [((operand.nnz, x.shape[1]), sum_type_name(framework.type_name(x)))]


def _keep_dots(wanted: tuple[bool, bool], x: Any, y: Any, *_: Any) -> tuple[Any, Any]:
    return x if wanted[1] else None, y if wanted[0] else None


def dots_backward(framework: Framework, operand: Any, gradient: Any, wanted: Any, x: Any, y: Any) -> tuple[Any, Any]:
    return (
        aggregate(framework, operand, y, gradient) if wanted[0] else None,
        aggregate(framework, operand.transposed(), x, gradient) if wanted[1] else None,
    )


def _pairs(framework: Framework, operand: Any, x: Any, y: Any, op: str) -> Any:
    kernels = Kernels(framework, operand, x)
    return kernels.run("sddmm.pairs", (kernels.walk(operand, y),), (x, y), op)


def _describe_pairs(framework: Framework, operand: Any, x: Any, y: Any, op: str) -> list[Description]:
    return [((operand.nnz, x.shape[1]), framework.type_name(x))]


def _keep_pairs(wanted: tuple[bool, bool], x: Any, y: Any, result: Any, op: str) -> tuple[Any, Any]:
    return (x, y) if op in ("mul", "div") else (None, None)


def pairs_backward(
    framework: Framework, operand: Any, gradient: Any, wanted: Any, x: Any, y: Any, op: str
) -> tuple[Any, Any]:
    def summed(along: Any, factor: Any) -> Any:
        if factor is None:
            return row_sums(framework, along, gradient)
        weighed = aggregate(framework, along, factor.reshape(*factor.shape, 1), gradient)
        return weighed.reshape(along.shape[0], gradient.shape[1])

    if op == "div":  # A column without entries may hold a zero, and must still get no gradient.
        is_unused = counts(framework, operand.transposed(), y).reshape(y.shape[0], 1) == 0
        y = framework.number(1, y) / framework.xp.where(is_unused, 1, y)
    for_x = summed(operand, y) if wanted[0] else None
    if not wanted[1]:
        return for_x, None
    for_y = summed(operand.transposed(), x)
    return for_x, -for_y * y * y if op == "div" else -for_y if op == "sub" else for_y


_DOTS = define("dots", _dots, _describe_dots, _keep_dots, dots_backward)
_PAIRS = define("pairs", _pairs, _describe_pairs, _keep_pairs, pairs_backward)
