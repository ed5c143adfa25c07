"""SpGEMM's symbolic half: the structures of A, B and A B, and the back end's passes over them."""

from typing import NamedTuple, cast

import numpy as np

from tilesparse.backends.contract import SpgemmPasses
from tilesparse.backends.cpu.operands import gather
from tilesparse.backends.cpu.products import spgemm as cpu
from tilesparse.backends.cpu.products.spgemm_select import Wanted, select
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import OPERAND_KINDS, Traced
from tilesparse.frameworks.handles import Handle, resolve_handle
from tilesparse.ops.device_cache import DeviceCache
from tilesparse.ops.executor import HOST, Executor, forced_backend, spgemm_executor
from tilesparse.ops.structure import Structure

# A product that is sure not to fit is still counted, for the message, if that takes only a few seconds.
_PRODUCTS_TO_COUNT = 1 << 33


class Factor(NamedTuple):
    """A structure as it stands in a product."""

    structure: Structure
    is_transposed: bool

    def transposed(self) -> "Factor":
        return Factor(self.structure, not self.is_transposed)

    def compressed(self, on: Executor) -> Compressed:
        return self.structure.indices(on).compressed(self.is_transposed)


class Structures:
    """What a product and its transpose share. A result that `is_partial` has only some of the product's entries."""

    def __init__(self, left: Factor, right: Factor, result: Structure, is_partial: bool = False) -> None:
        self.left, self.right, self.result, self.is_partial = left, right, result, is_partial
        self.passes = DeviceCache()

    def __reduce__(self) -> tuple[object, ...]:
        return Structures, (self.left, self.right, self.result, self.is_partial)


class Product:
    """The sparse operand of SpGEMM's primitives. To them, its `shape` is the left's entries and the right's.

    Transposed, it is the transpose of the right times that of the left.
    """

    def __init__(self, structures: Structures, handle: Handle | None, transposed: bool, backend: str | None) -> None:
        self.structures, self.handle, self.is_transposed, self.backend = structures, handle, transposed, backend
        counts = structures.left.structure.nnz, structures.right.structure.nnz
        self.shape, self.nnz = counts[::-1] if transposed else counts, structures.result.nnz

    @staticmethod
    def of(structures: Structures) -> "Product":
        return Product(structures, Handle(structures), False, None)

    def factors(self) -> tuple[Factor, Factor, Factor]:
        """The left, the right and the result."""
        left, right, result = self.structures.left, self.structures.right, Factor(self.structures.result, False)
        if self.is_transposed:
            return right.transposed(), left.transposed(), result.transposed()
        return left, right, result

    def passes(self, on: Executor) -> SpgemmPasses[Tensor]:
        """For indices on this executor. They are made on first use."""

        def make() -> SpgemmPasses[Tensor]:
            made = _passes(*self.factors()[:2], on, self.backend, self.structures.is_partial)
            on.synchronize()
            return made

        return self.structures.passes.get(spgemm_executor(on, self.backend), self.is_transposed, make)

    def transposed(self) -> "Product":
        return Product(self.structures, self.handle, not self.is_transposed, self.backend)

    def with_forced_backend(self, framework: Framework) -> "Product":
        """As `Operand.with_forced_backend`."""
        backend = None if framework.is_tracing() else forced_backend()
        return self if backend is None else Product(self.structures, self.handle, self.is_transposed, backend)

    def traced(self, *, is_exported: bool) -> Traced:
        if is_exported:
            raise TypeError(
                "a product of two sparse matrices cannot be exported while its values are live; "
                "export a matrix that holds them as they stand, C.with_values(C.values.detach())"
            )
        assert self.handle is not None
        return Traced("product", self.handle.array, self.is_transposed, self.shape, self.nnz)

    def __reduce__(self) -> tuple[object, ...]:
        return Product.of, (self.structures,)


OPERAND_KINDS["product"] = lambda traced: Product(
    resolve_handle(int(traced.array)), None, traced.is_transposed, forced_backend()
)


def _passes(
    left: Factor, right: Factor, on: Executor, forced: str | None, is_partial: bool = False
) -> SpgemmPasses[Tensor]:
    cache = right.structure.indices(on).spgemm_caches[right.is_transposed]
    kernels = spgemm_executor(on, forced).products
    return kernels.spgemm(left.compressed(on).csr, right.compressed(on).csr, cache, is_partial)


def select_product(
    left: Factor, right: Factor, a: Array | None, b: Array | None, wanted: Wanted, dtype: np.dtype[np.generic]
) -> tuple[Csr, Array]:
    """The wanted entries of a product, and their values. All is on the host, and `a` and `b` are in entry order."""
    rows = [factor.compressed(HOST) for factor in (left, right)]
    first, second = (
        None if values is None else gather(values, own.entry_ids) for values, own in zip((a, b), rows, strict=True)
    )
    bins = cast(cpu.Passes, _passes(left, right, HOST, None)).bins
    return select(rows[0].csr, rows[1].csr, bins, (first, second), wanted, dtype)


def find_product(left: Factor, right: Factor, on: Executor, *, sort: bool, itemsize: int) -> Product:
    """Count, refuse what cannot fit with values of `itemsize`, allocate, and find the columns."""
    shape = left.structure.shape[left.is_transposed], right.structure.shape[not right.is_transposed]
    capacity, forced = on.framework.capacity(on.device), forced_backend()

    def fits(nnz: int) -> bool:
        return nnz * (4 + itemsize) <= capacity

    def refusal(nnz: int, qualifier: str = "") -> ValueError:
        return ValueError(
            f"the {shape[0]:,} x {shape[1]:,} product has {qualifier}{nnz:,} entries and needs "
            f"{nnz * (4 + itemsize) / 2**30:,.1f} GiB, so it cannot fit in {capacity / 2**30:,.1f} GiB of memory"
        )

    passes = _passes(left, right, on, forced) if left.structure.nnz and right.structure.nnz else None
    if passes is None or not passes.most:
        empty = on.framework.cast(on.vectors.zeros(0), "int32")
        return Product.of(Structures(left, right, Structure(shape, (empty, empty), on)))
    if not fits(passes.most):  # Only the CPU's passes have a lower bound too.
        host = cast(cpu.Passes, passes if on is HOST else _passes(left, right, HOST, None))
        if not fits(host.bins.least):
            is_quick = host.bins.uncounted < _PRODUCTS_TO_COUNT
            raise refusal(int(host.count()[-1])) if is_quick else refusal(host.bins.least, "at least ")
    indptr = passes.count()
    if not fits(nnz := on.vectors.item(indptr)):
        raise refusal(nnz)
    result = Structure(shape, Compressed.of(indptr, passes.fill(indptr, nnz, sort=sort), shape[1]), on)
    structures = Structures(left, right, result)
    structures.passes.get(spgemm_executor(on, forced), False, lambda: passes)
    return Product.of(structures)
