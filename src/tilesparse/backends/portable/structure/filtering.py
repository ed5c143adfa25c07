"""Keep some entries of a CSR structure: the portable counterpart of `cpu/structure/filtering.py`."""

from tilesparse.backends.portable.structure.convert import expand_rows, stored
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Band, Compressed
from tilesparse.formats.tensor import Tensor


def filter_entries(v: VectorOps, given: Compressed, kept: Tensor | Band) -> Compressed:
    csr, ids = given
    if not csr.nnz:
        flags = v.zeros(0)
    elif isinstance(kept, Band):
        offsets = v.int64(csr.indices) - v.int64(expand_rows(v, csr)) * kept.slope
        flags = v.int64(offsets >= kept.low) * v.int64(offsets <= kept.high)
    else:
        flags = v.int64(kept) if ids is None else v.gather(v.int64(kept), ids)
    positions = v.nonzero(flags)
    indptr = v.searchsorted(positions, csr.indptr)
    return stored(v, indptr, v.gather(csr.indices, positions), csr.cols, v.take(ids, positions), csr.nnz)
