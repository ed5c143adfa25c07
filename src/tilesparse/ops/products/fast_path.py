"""A short way for a plan's products on the cpu back end.

A small product takes from tens to hundreds of microseconds, and the general path's checks would add a tenth or more.
"""

from typing import Any

from tilesparse.backends.cpu.products import spmm, spmv_amb
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend
from tilesparse.ops.operand import Operand


def repeat(operand: Operand, x: Any) -> Any:
    """The product, if its values are arranged already and nothing needs converting or recording. Otherwise None."""
    framework = framework_of(x)
    if operand.live is not None or framework.is_tracing() or framework.is_exporting():
        return None
    return None if operand.constants.planned is None else _repeat(framework, operand, x)


@untraced
def _repeat(framework: Framework, operand: Operand, x: Any) -> Any:
    dense, constants = framework.unwatched(x), operand.constants
    if dense is None or dense.shape[:1] != operand.shape[1:] or dense.dtype.kind != "f":
        return None
    if constants.value_type not in (None, framework.type_name(x)) or forced_backend() not in (None, "cpu"):
        return None
    if dense.ndim == 1:
        known = constants.arranged.get(("amb", operand.flipped, dense.dtype))
        return known and framework.from_kernel(spmv_amb.spmv(known[0], known[1], dense), x)
    if dense.ndim == 2 and dense.shape[1] > 1:
        known = constants.arranged.get((operand.flipped, dense.dtype, False))
        return known and framework.from_kernel(spmm.spmm(known[0], known[1], dense), x)
    return None
