"""SpGEMM's numeric half: the values of C = A B. They are in entry order, and None stands for a pattern's.

The sum of `a[i, k] * b[k, j] * c[i, j]` is linear in each of the three. Its gradient for `c` is the product, and that
for `a` is `SpgemmGradient`. In the transposed product, the latter gives that for `b`.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted
from tilesparse.ops.executor import HOST, Executor, index_executor
from tilesparse.ops.primitive import Primitive, Upstream, first_given, like
from tilesparse.ops.products.spgemm_structure import Product
from tilesparse.ops.structure import check_per_entry


@dataclass(frozen=True)
class Spgemm(Primitive[Product, Tensor | None, Tensor | None]):
    """For values of one type, float32 or float64, of which at most one is None."""

    is_bilinear = True

    def forward(self, on: Executor, product: Product, a: Tensor | None, b: Tensor | None) -> Tensor:
        return _forward(on, product, a, b, is_gradient=False)

    def result_types(self, product: Product, a: Tensor | None, b: Tensor | None) -> list[ArrayType]:
        return [like(first_given(a, b), product.nnz)]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]

    def backward(self, up: Upstream, product: Product, a: Tensor | None, b: Tensor | None) -> Arrays:
        return (
            SpgemmGradient().apply(product, up.gradient, b) if up.wanted[0] else None,
            SpgemmGradient().apply(product.transposed(), up.gradient, a) if up.wanted[1] else None,
        )


@dataclass(frozen=True)
class SpgemmGradient(Primitive[Product, Tensor, Tensor | None]):
    """The gradient of the left operand's values, where `c` is that of the product's."""

    is_bilinear = True

    def forward(self, on: Executor, product: Product, c: Tensor, b: Tensor | None) -> Tensor:
        return _forward(on, product, c, b, is_gradient=True)

    def result_types(self, product: Product, c: Tensor, b: Tensor | None) -> list[ArrayType]:
        return [like(c, product.shape[0])]

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        return wanted[::-1]

    def backward(self, up: Upstream, product: Product, c: Tensor, b: Tensor | None) -> Arrays:
        return (
            Spgemm().apply(product, up.gradient, b) if up.wanted[0] else None,
            self.apply(product.transposed(), c, up.gradient) if up.wanted[1] else None,
        )


def _forward(
    caller: Executor, product: Product, first: Tensor | None, b: Tensor | None, *, is_gradient: bool
) -> Tensor:
    on = index_executor(caller.framework, caller.device, product.backend)
    element = caller.framework.type_name(first_given(first, b))
    found = numeric_pass(on, product, first, b, element, is_gradient=is_gradient)
    return caller.framework.from_numpy(cast(Array, found)) if on is HOST else found


def numeric_pass(
    on: Executor, product: Product, first: Tensor | None, b: Tensor | None, element: str, *, is_gradient: bool = False
) -> Tensor:
    """Either primitive without a gradient, for a product that has entries. The host also takes int64 and complex."""
    v, (left, right, result) = on.vectors, (factor.compressed(on) for factor in product.factors())

    def by_position(values: Tensor | None, rows: Compressed) -> Tensor:
        if values is None:  # The CPU's kernels take no values for a pattern.
            return on.framework.ones((0 if on is HOST else rows.csr.nnz,), element, on.device)
        values = on.fetch(framework_of(values).detached(values))
        check_per_entry(values, "values", rows.csr.nnz)
        if rows.entry_ids is None:
            return values
        return gather(cast(Array, values), rows.entry_ids) if on is HOST else v.gather(values, rows.entry_ids)

    passes, (source, target) = product.passes(on), (result, left) if is_gradient else (left, result)
    kernel = passes.left_gradient if is_gradient else passes.multiply
    with np.errstate(all="ignore"):
        found = kernel(result.csr, by_position(first, source), by_position(b, right))
    return found if target.entry_ids is None else v.add_at(v.ops.zeros(found.shape, found), target.entry_ids, found)
