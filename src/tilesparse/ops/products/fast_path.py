"""Products that need no checks, because the same matrix has met the same kind of operand before.

A small product takes a microsecond or two, and the general path would add twenty.
"""

from collections.abc import Callable

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import Call
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend
from tilesparse.ops.operand import Operand
from tilesparse.ops.prepared import MOST_SHAPES, known_product, prepare_constants
from tilesparse.ops.products.spmm import Spmm
from tilesparse.ops.reuse import CACHED_BYTES, count_product


def try_fast_path(A: Operand, x: Tensor) -> Tensor | None:
    """The product, if the device has met the matrix and nothing needs converting. Otherwise None."""
    framework = framework_of(x)
    if A.live is not None or framework.is_tracing():
        return None
    return _multiply(framework, A, x)


@untraced
def _multiply(framework: Framework, A: Operand, x: Tensor) -> Tensor | None:
    forced = forced_backend()
    if A.constants.device_products and framework.is_plain(x) and (known := known_product(framework, A, x, forced)):
        y = known(x)
        return _recorded(A.with_forced_backend(framework), x, y) if framework.is_recording(x) else y
    if forced not in (None, "cpu") or (dense := framework.plain_view(x)) is None:
        return None
    key = A.is_transposed, dense.dtype, dense.shape
    product = A.constants.products.get(key)
    if product is None and (product := _product_for(A, dense)):
        if len(A.constants.products) >= MOST_SHAPES:
            A.constants.products.clear()
        A.constants.products[key] = product
    if product is None:
        return None
    if dense.nbytes > CACHED_BYTES:
        count_product(A, dense)
    return framework.from_kernel(product(dense), x)


def _recorded(A: Operand, x: Tensor, y: Tensor) -> Tensor:
    from tilesparse.frameworks.torch.gradients import Finished

    return Finished.apply((Call(Spmm(), A), y), None, x)  # type: ignore[no-any-return,no-untyped-call]


def _product_for(A: Operand, x: Array) -> Callable[[Array], Array] | None:
    is_shaped = x.ndim <= 2 and x.shape[:1] == A.shape[1:]
    if not is_shaped or x.dtype not in (np.float32, np.float64) or A.constants.value_type not in (None, x.dtype.name):
        return None
    if not A.constants.on_cpu:
        return None
    matrix, values = prepare_constants(A, x, for_vector=x.ndim == 1 or x.shape[1] == 1)
    return matrix.for_operands_like(values, x)
