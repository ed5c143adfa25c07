"""The CPU's prepared matrix, which picks the SpMM or SpMV kernel for its layout and the operand."""

import copy
import functools
import math
from collections.abc import Callable

import numpy as np

from tilesparse.backends.cpu.operands import gather, realigned
from tilesparse.backends.cpu.products import spmm, spmv_amb, spmv_rows
from tilesparse.backends.cpu.products.direct import direct_layout
from tilesparse.backends.cpu.products.scalings import Scalings, find_scalings
from tilesparse.formats.amb import Amb
from tilesparse.formats.cpu_tiles import CpuTiles
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.pieces import cut_hubs
from tilesparse.frameworks.adapter import sum_type_name
from tilesparse.runtime import memory

_FIRST_VALUES = 8  # which show at once that most matrices are not all ones


class CpuMatrix:
    """A `contract.PreparedMatrix`. It multiplies floats and int64, but an AMB layout takes only float vectors."""

    def __init__(self, given: Compressed, layout: CpuTiles | Amb | None, positions: Array | None) -> None:
        self.layout = layout or direct_layout(cut_hubs(given.csr))
        self.scalings: Scalings | None = None  # which then stand for its values
        self._csr, self._positions, self._entry_ids = given.csr, positions, given.entry_ids

    def arrange(self, values: Array | None, element: str) -> Array:
        """Values in the layout's order. A pattern passes None, and the two engines then load no values."""
        dtype = sum_type_name(element)
        if values is None and isinstance(self.layout, CpuTiles):
            return np.empty(0, dtype)
        if values is None:
            by_position = np.ones(self._csr.nnz, dtype)
        else:
            by_position = gather(np.ascontiguousarray(values, dtype), self._entry_ids)
        if isinstance(self.layout, Amb):
            assert self._positions is not None
            return spmv_amb.arrange(by_position, self._positions)
        return gather(by_position, self._positions)

    def scaled(self, values: Array) -> "CpuMatrix | None":
        """The matrix as a pattern, perhaps between scalings, if it is one. Its operands have the `values`' type."""
        if (values[:_FIRST_VALUES] == 1).all() and (values == 1).all():
            return self
        scalings = find_scalings(self._csr, values, self._entry_ids)
        if scalings is None:
            return None
        other = copy.copy(self)
        other.scalings = scalings
        return other

    def accepts(self, x: Array, tf32: bool) -> bool:
        return True

    def multiply(
        self, values: Array, x: Array, tf32: bool = False, out: Array | None = None, divisors: Array | None = None
    ) -> Array:
        """`x` may also be a vector. With `divisors`, row `i` of the result is divided by `divisors[i]`."""
        layout = self.layout
        if isinstance(layout, Amb):
            return spmv_amb.spmv(layout, values, x, out)
        if x.ndim == 2 and (x.shape[1] != 1 or x.dtype.kind != "f" or divisors is not None):
            return self.multiply_rows(values, x, out, divisors)
        if self.scalings or not _has_plain_rows(layout):
            result = self.multiply_rows(values, x.reshape(len(x), 1), None if out is None else out.reshape(len(out), 1))
            return result.reshape(layout.rows, *x.shape[1:])
        return spmv_rows.spmv(layout, values, x, out)

    def multiply_rows(self, values: Array, x: Array, out: Array | None = None, divisors: Array | None = None) -> Array:
        """The same for a 2-D `x`, always on the two engines."""
        assert isinstance(self.layout, CpuTiles)
        return spmm.spmm(self.layout, values, x, out, divisors, self.scalings)

    def for_operands_like(self, values: Array, x: Array) -> Callable[[Array], Array]:
        """`multiply`, for float32 or float64 operands of this type and shape. Its choices are made once."""
        shape, dtype = (self.layout.rows, *x.shape[1:]), x.dtype
        if not math.prod(shape) or (run := self._repeated_product(values, x)) is None:
            return functools.partial(self.multiply, values)
        is_plain = (
            math.prod(shape) * x.itemsize < memory.SMALL or math.prod(shape) == self.layout.rows < spmv_amb.SMALL_ROWS
        )
        empty: Callable[..., Array] = np.empty if is_plain else memory.empty

        def multiply(x: Array) -> Array:
            result = empty(shape, dtype)
            run(x if x.flags.c_contiguous else realigned(x), result)
            return result

        return multiply

    def _repeated_product(self, values: Array, x: Array) -> Callable[[Array, Array], object] | None:
        if isinstance(self.layout, Amb):
            return spmv_amb.repeated_product(self.layout, values, x)
        if self.scalings or self.layout.has_passes:
            return None
        if x.ndim == 2 and x.shape[1] > 1:
            return spmm.repeated_product(self.layout, values, x)
        return spmv_rows.repeated_product(self.layout, values, x) if _has_plain_rows(self.layout) else None


def _has_plain_rows(layout: CpuTiles) -> bool:
    """Whether no row spans runs, or is in a tile."""
    return not layout.slots
