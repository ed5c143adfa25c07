"""The CPU's prepared matrix, which picks the SpMM or SpMV kernel for its layout and the operand."""

import numpy as np

from tilesparse.backends.cpu.operands import gather
from tilesparse.backends.cpu.products import spmm, spmv_amb, spmv_rows
from tilesparse.backends.cpu.products.direct import direct_layout
from tilesparse.formats.amb import Amb
from tilesparse.formats.cpu_tiles import CpuTiles
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.pieces import cut_hubs
from tilesparse.frameworks.adapter import sum_type_name


class CpuMatrix:
    """A `contract.PreparedMatrix`. It multiplies floats and int64, but an AMB layout takes only float vectors."""

    def __init__(self, given: Compressed, layout: CpuTiles | Amb | None, positions: Array | None) -> None:
        self.layout = layout or direct_layout(cut_hubs(given.csr))
        self._positions, self._entry_ids, self._nnz = positions, given.entry_ids, given.csr.nnz

    def arrange(self, values: Array | None, element: str) -> Array:
        """Values in the layout's order. A pattern passes None, and the two engines then load no values."""
        dtype = sum_type_name(element)
        if values is None and isinstance(self.layout, CpuTiles):
            return np.empty(0, dtype)
        by_position = (
            np.ones(self._nnz, dtype)
            if values is None
            else gather(np.ascontiguousarray(values, dtype), self._entry_ids)
        )
        if isinstance(self.layout, Amb):
            assert self._positions is not None
            return spmv_amb.arrange(by_position, self._positions)
        return gather(by_position, self._positions)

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
            return spmm.spmm(layout, values, x, out, divisors)
        if layout.slots > 1 or len(layout.windows):  # Some row spans runs, or is in a tile. Slot 0 is a dummy.
            result = spmm.spmm(layout, values, x.reshape(len(x), 1), None if out is None else out.reshape(len(out), 1))
            return result.reshape(layout.rows, *x.shape[1:])
        return spmv_rows.spmv(layout, values, x, out)
