"""y = A x, by the kernel that suits the layout."""

from tilesparse.backends.cpu.products import spmm, spmv_amb, spmv_rows
from tilesparse.formats.amb import Amb
from tilesparse.formats.cpu_tiles import Layout
from tilesparse.formats.csr import Array


def spmv(layout: Amb | Layout, values: Array, x: Array, out: Array | None = None) -> Array:
    """The product with a vector or a column `x` of float32 or float64. `values` are in the layout's order."""
    if isinstance(layout, Amb):
        return spmv_amb.spmv(layout, values, x, out)
    if layout.slots > 1 or len(layout.windows):  # Some row is in several parts. The first slot is never a row's.
        result = spmm.spmm(layout, values, x.reshape(len(x), 1), None if out is None else out.reshape(len(out), 1))
        return result.reshape(layout.rows, *x.shape[1:])
    return spmv_rows.spmv(layout, values, x, out)
