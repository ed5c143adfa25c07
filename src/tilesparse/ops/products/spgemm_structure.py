"""The structures of A, B and A B, and the back end's passes over them. This is SpGEMM's symbolic half."""

import importlib
from typing import Any

from tilesparse.backends.cpu.products import spgemm as cpu
from tilesparse.backends.portable.products import spgemm as portable
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.frameworks.handles import Handle, resolve_handle
from tilesparse.frameworks.primitive import OPERANDS, Traced
from tilesparse.ops.device_cache import Store, kept
from tilesparse.ops.executor import forced_backend, has_hash_kernels
from tilesparse.ops.sites import HOST, Site
from tilesparse.ops.structure import Structure

# A product that is sure not to fit is still counted, for the message, if that takes only a few seconds.
_PRODUCTS_TO_COUNT = 1 << 33

Side = tuple[Structure, bool]  # and whether it is flipped


class Structures:
    """Shared by a product and its transpose."""

    def __init__(self, left: Side, right: Side, result: Structure) -> None:
        self.left, self.right, self.result = left, right, result
        self.passes: Store = {}  # by direction, site, and whether they hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Structures, (self.left, self.right, self.result)


class Product:
    """The operand of SpGEMM's primitives. To them its `shape` is the entries of the left and of the right.

    Flipped, it is the transpose of the right times that of the left.
    """

    def __init__(self, structures: Structures, handle: Handle | None, flipped: bool, backend: str | None) -> None:
        self.structures, self.handle, self.flipped, self.backend = structures, handle, flipped, backend
        counts = structures.left[0].nnz, structures.right[0].nnz
        self.shape, self.nnz = counts[::-1] if flipped else counts, structures.result.nnz

    @staticmethod
    def of(structures: Structures) -> "Product":
        return Product(structures, Handle(structures), False, None)

    def sides(self) -> tuple[Side, Side, Side]:
        """The left, the right and the result."""
        left, right, result = self.structures.left, self.structures.right, (self.structures.result, self.flipped)
        return ((right[0], not right[1]), (left[0], not left[1]), result) if self.flipped else (left, right, result)

    def passes(self, site: Site) -> Any:
        """The back end's passes at a site, made on first use and lent to the current stream."""
        hashes = has_hash_kernels(site.framework, site.device, self.backend)

        def make() -> Any:
            made = _passes(*self.sides()[:2], site, hashes)
            site.settle()
            return made

        return kept(self.structures.passes, (self.flipped, site, hashes), site, make)

    def transposed(self) -> "Product":
        return Product(self.structures, self.handle, not self.flipped, self.backend)

    def through(self, backend: str) -> "Product":
        return Product(self.structures, self.handle, self.flipped, backend)

    def traced(self, *, is_exported: bool) -> Traced:
        if is_exported:
            raise TypeError(
                "a product of two sparse matrices cannot be exported while its values are live; "
                "export a matrix that holds them as they stand, C.with_values(C.values.detach())"
            )
        return Traced("product", self.handle.array, self.flipped, self.shape, self.nnz)  # type: ignore[union-attr]

    def __reduce__(self) -> tuple[Any, ...]:
        return Product.of, (self.structures,)


OPERANDS["product"] = lambda traced: Product(resolve_handle(int(traced.array)), None, traced.flipped, forced_backend())


def compressed(side: Side, site: Site) -> Compressed:
    """One side's rows at a site."""
    return side[0].at(site).compressed(side[1])


def _passes(left: Side, right: Side, site: Site, hashes: bool) -> Any:
    operands = compressed(left, site).csr, compressed(right, site).csr
    if site is HOST:
        return cpu.Passes(*operands, right[0].at(site).survey(right[1]))
    module: Any = importlib.import_module("tilesparse.backends.cuda.spgemm") if hashes else portable
    return module.Passes(site.vectors, *operands)


def find_product(left: Side, right: Side, site: Site, *, sort: bool, itemsize: int) -> Product:
    """Count, refuse what cannot fit with values of `itemsize`, allocate, and find the columns."""
    v, shape = site.vectors, (left[0].shape[left[1]], right[0].shape[not right[1]])
    capacity = site.framework.capacity(site.device)
    hashes = has_hash_kernels(site.framework, site.device, forced_backend())

    def fits(nnz: int) -> bool:
        return nnz * (4 + itemsize) <= capacity

    def refusal(nnz: int, qualifier: str = "") -> ValueError:
        return ValueError(
            f"the {shape[0]:,} x {shape[1]:,} product has {qualifier}{nnz:,} entries and needs "
            f"{nnz * (4 + itemsize) / 2**30:,.1f} GiB, so it cannot fit in {capacity / 2**30:,.1f} GiB of memory"
        )

    passes = _passes(left, right, site, hashes) if left[0].nnz and right[0].nnz else None
    if passes is None or not passes.most:
        empty = site.framework.cast(v.zeros(0), "int32")
        return Product.of(Structures(left, right, Structure(shape, (empty, empty), site)))
    if not fits(passes.most):
        host = passes if site is HOST else _passes(left, right, HOST, False)
        if not fits(host.bins.least):
            is_quick = host.bins.uncounted < _PRODUCTS_TO_COUNT
            raise refusal(int(host.count()[-1])) if is_quick else refusal(host.bins.least, "at least ")
    indptr = passes.count()
    if not fits(nnz := v.size(indptr)):
        raise refusal(nnz)
    result = Structure(shape, Compressed(Csr(indptr, passes.fill(indptr, nnz, sort=sort), shape[1]), None), site)
    structures = Structures(left, right, result)
    kept(structures.passes, (False, site, hashes), site, lambda: passes)
    return Product.of(structures)
