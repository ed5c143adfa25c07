"""Row i reduces `op(x[j], e[k])` over its entries k = (i, j).

`x` is (cols, heads, depth) and `e` is (nnz, heads). Either may be None, and without `x` the depth is 1. The type is
float32 or float64, or a half type where the sum `is_product`, or int64 for `e` alone.
"""

from functools import partial
from typing import Any

from tilesparse.formats.csr import id_type
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import PRIMITIVES, Description
from tilesparse.ops.messages.argmax import PICK, PLACE
from tilesparse.ops.primitive import Kernels, define
from tilesparse.ops.products import spmm


def aggregate(framework: Framework, operand: Any, x: Any, e: Any, op: str = "mul", reduce: str = "sum") -> Any:
    """The result, of (rows, heads, depth)."""
    op = "add" if x is None or e is None else op
    if reduce in ("max", "min") and framework.is_recording(x, e):
        return framework.apply(_EXTREME, operand, (x, e), op, reduce)[0]
    return framework.apply(_AGGREGATE, operand, (x, e), op, reduce)


def row_sums(framework: Framework, operand: Any, e: Any) -> Any:
    """For (nnz, width), the sums of (rows, width)."""
    return aggregate(framework, operand, None, e).reshape(operand.shape[0], e.shape[1])


def counts(framework: Framework, operand: Any, like: Any) -> Any:
    """The entries in each row, in the type of `like`."""
    return framework.apply(_COUNTS, operand, (framework.number(0, like),))


def is_product(x: Any, e: Any, op: str, reduce: str) -> bool:
    """Whether this is a matrix product, for which a plan has its two engines."""
    return reduce in ("sum", "mean") and x is not None and (e is None or (op == "mul" and e.shape[1] == 1))


def _forward(framework: Framework, operand: Any, x: Any, e: Any, op: str, reduce: str, track: bool = False) -> Any:
    kernels = Kernels(framework, operand, e if x is None else x)
    if not is_product(x, e, op, reduce):
        walk = kernels.walk(operand, x)
        return kernels.run("aggregate.aggregate", (walk,), (x, e), op, reduce, track)
    divisors = None
    if reduce == "mean":
        divisors = kernels.run("aggregate.divisors", (kernels.walk(operand),), (x,))
    operand, values = (operand.pattern(), None) if e is None else (operand, e.reshape(-1))
    product = spmm.forward(framework, operand, values, x.reshape(x.shape[0], -1), divisors)
    return product.reshape(operand.shape[0], *x.shape[1:])


def _describe(framework: Framework, operand: Any, x: Any, e: Any, *_: str) -> list[Description]:
    if x is None:
        return [((operand.shape[0], e.shape[1], 1), framework.type_name(e))]
    return [((operand.shape[0], *x.shape[1:]), framework.type_name(x))]


def _keep(wanted: tuple[bool, bool], x: Any, e: Any, *rest: Any) -> tuple[Any, ...]:
    """A sum or a difference needs neither operand. `rest` is the result, perhaps the winners, and the options."""
    are_factors = x is not None and e is not None and rest[-2] in ("mul", "div")
    return x if are_factors and wanted[1] else None, e if are_factors else None, *rest[1:-2]


def _backward(
    framework: Framework, operand: Any, gradient: Any, wanted: tuple[bool, bool], x: Any, e: Any, op: str, reduce: str
) -> tuple[Any, Any]:
    if reduce == "mean":
        entries = counts(framework, operand, gradient).reshape(operand.shape[0], 1, 1)
        gradient = gradient / framework.xp.where(entries == 0, 1, entries)
    for_x = aggregate(framework, operand.transposed(), gradient, e, op) if wanted[0] else None
    if not wanted[1]:
        return for_x, None
    if x is None:
        sums = framework.steps.row_sums(gradient)
        return for_x, framework.apply(PRIMITIVES["pairs"], operand, (-sums if op == "sub" else sums, None), "add")
    dots = framework.cast(framework.apply(PRIMITIVES["dots"], operand, (gradient, x)), framework.type_name(e))
    return for_x, -dots / e / e if op == "div" else dots


def _describe_extreme(framework: Framework, operand: Any, *args: Any) -> list[Description]:
    [(shape, element)] = _describe(framework, operand, *args)
    return [(shape, element), (shape, id_type(operand.nnz).__name__)]


def _backward_extreme(
    framework: Framework,
    operand: Any,
    gradient: Any,
    wanted: tuple[bool, bool],
    x: Any,
    e: Any,
    winners: Any,
    op: str,
    _: str,
) -> tuple[Any, Any]:
    """The derivatives of `op` at the winners' own operands."""
    for_x = for_e = gradient
    if e is not None:  # An empty row has no factor. Without any entry, its winners are zeros.
        factor = framework.xp.where(
            winners < (0 if operand.nnz else 1), 1, framework.apply(PICK, operand, (e, winners), "entry")
        )
        for_x = gradient / factor if op == "div" else gradient * factor
    if x is not None:
        picked = framework.apply(PICK, operand, (x, winners), "col")
        for_e = -for_x * picked / factor if op == "div" else gradient * picked
    return (
        framework.apply(PLACE, operand, (for_x, winners), "col") if wanted[0] else None,
        framework.apply(PLACE, operand, (-for_e if op == "sub" else for_e, winners), "entry") if wanted[1] else None,
    )


def _count(framework: Framework, operand: Any, like: Any) -> Any:
    kernels = Kernels(framework, operand, like)
    return kernels.run("aggregate.counts", (kernels.walk(operand),), (like,))


_AGGREGATE = define("aggregate", _forward, _describe, _keep, _backward)
_EXTREME = define("extreme", partial(_forward, track=True), _describe_extreme, _keep, _backward_extreme)
_COUNTS = define("counts", _count, lambda framework, operand, like: [(operand.shape[:1], framework.type_name(like))])
