"""Products on the CPU that need no checks, because the same matrix has met the same kind of operand before.

A small product takes tens of microseconds, and the general path would add a tenth or more.
"""

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend
from tilesparse.ops.operand import Operand


def try_fast_path(A: Operand, x: Tensor) -> Tensor | None:
    """The product, if the values are arranged already and nothing needs converting or recording. Otherwise None."""
    framework = framework_of(x)
    if A.live is not None or framework.is_tracing() or framework.is_exporting():
        return None
    return _multiply(framework, A, x)


@untraced
def _multiply(framework: Framework, A: Operand, x: Tensor) -> Tensor | None:
    dense = framework.plain_view(x)
    if dense is None or dense.ndim > 2 or dense.shape[:1] != A.shape[1:] or dense.dtype.kind != "f":
        return None
    if A.constants.value_type not in (None, framework.type_name(x)) or forced_backend() not in (None, "cpu"):
        return None
    known = A.constants.on_cpu.get((A.is_transposed, dense.ndim == 1 or dense.shape[1] == 1, dense.dtype, False))
    return None if known is None else framework.from_kernel(known[0].multiply(known[1], dense), x)
