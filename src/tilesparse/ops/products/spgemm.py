"""The values of A B, which is SpGEMM's numeric half. They are in entry order, and None stands for a pattern's.

The sum of `a[i, k] * b[k, j] * c[i, j]` is linear in each of the three. *Pushing* `a` and `b` gives its gradient for
`c`, which is the product. *Pulling* `c` and `b` gives that for `a`, or in the transposed product that for `b`.
"""

from typing import Any

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.executor import place_of
from tilesparse.ops.per_entry import check_per_entry
from tilesparse.ops.primitive import define
from tilesparse.ops.products.spgemm_structure import Product, compressed
from tilesparse.ops.sites import HOST, Site, site_of


def spgemm(framework: Framework, product: Product, a: Any, b: Any) -> Any:
    """For values of one type, float32 or float64, of which at most one is None."""
    return framework.apply(_PUSH, product, (a, b))


def contract(site: Site, product: Product, first: Any, b: Any, element: str, *, pull: bool = False) -> Any:
    """Push or pull at a site, unrecorded, for a product that has entries. The host also takes int64 and complex."""
    v, (left, right, result) = site.vectors, (compressed(side, site) for side in product.sides())

    def by_position(values: Any, side: Any) -> Any:
        if values is None:
            return site.framework.ones((0 if site is HOST else side.csr.nnz,), element, site.device)
        values = site.fetch(framework_of(values).detached(values))
        check_per_entry(values, "values", side.csr.nnz)
        if side.entry_ids is None:
            return values
        return gather(values, side.entry_ids) if site is HOST else v.pick(values, side.entry_ids)

    passes, (source, target) = product.passes(site), (result, left) if pull else (left, result)
    with np.errstate(all="ignore"):
        found = (passes.pull if pull else passes.push)(result.csr, by_position(first, source), by_position(b, right))
    return found if target.entry_ids is None else v.add_at(v.steps.zeros(found.shape, found), target.entry_ids, found)


def _forward(*, pull: bool) -> Any:
    def forward(framework: Framework, product: Product, first: Any, b: Any) -> Any:
        like = b if first is None else first
        site = site_of(framework, place_of(framework, product.backend, like).device, product.backend)
        found = contract(site, product, first, b, framework.type_name(like), pull=pull)
        return framework.from_numpy(found) if site is HOST else found

    return forward


def _describe_push(framework: Framework, product: Any, a: Any, b: Any) -> list[Description]:
    return [((product.nnz,), framework.type_name(b if a is None else a))]


def _describe_pull(framework: Framework, product: Any, c: Any, b: Any) -> list[Description]:
    return [((product.shape[0],), framework.type_name(c))]


def _keep(wanted: tuple[bool, bool], first: Any, b: Any, result: Any) -> tuple[Any, Any]:
    return first if wanted[1] else None, b if wanted[0] else None


def _push_backward(framework: Framework, product: Any, gradient: Any, wanted: Any, a: Any, b: Any) -> tuple[Any, Any]:
    return (
        framework.apply(_PULL, product, (gradient, b)) if wanted[0] else None,
        framework.apply(_PULL, product.transposed(), (gradient, a)) if wanted[1] else None,
    )


def _pull_backward(framework: Framework, product: Any, gradient: Any, wanted: Any, c: Any, b: Any) -> tuple[Any, Any]:
    return (
        spgemm(framework, product, gradient, b) if wanted[0] else None,
        framework.apply(_PULL, product.transposed(), (c, gradient)) if wanted[1] else None,
    )


_PUSH = define("spgemm", _forward(pull=False), _describe_push, _keep, _push_backward, True)
_PULL = define("spgemm_pull", _forward(pull=True), _describe_pull, _keep, _pull_backward, True)
