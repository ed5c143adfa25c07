"""The public calls: between a file and a `SparseMatrix`."""

import os
import warnings
from typing import Any

from tilesparse.api.construct import asmatrix, from_coo, from_csr
from tilesparse.api.matrix import SparseMatrix
from tilesparse.io.records import CooArrays, CsrArrays


def load(
    path: str | os.PathLike[str], *, one_based: bool = False, symmetric: bool = False, relabel: bool = False
) -> SparseMatrix:
    """Read Matrix Market, a SciPy `.npz`, a NeutronSparseLite CSR folder or an edge list.

    Text may be compressed with gzip or bzip2, or come in a SuiteSparse `.tar.gz`. Entry `k` is the `k`-th in
    the file, and mirrored entries follow all the listed ones.

    The options are for edge lists, and an error elsewhere. `one_based` counts ids from 1. `symmetric` adds
    the mirror of each edge that is not a loop. `relabel` numbers names or huge ids by first appearance, and
    keeps them in `labels`.

    A malformed or ambiguous file raises `ValueError`, naming the file, the line and the cause. What
    ordinary files have too, but may be a mistake, is read as written with a `UserWarning`.
    """
    from tilesparse.io.reading import read  # with its decompressors, too slow for `import tilesparse`

    doubts: list[str] = []
    found = read(path, doubts, one_based=one_based, symmetric=symmetric, relabel=relabel)
    for doubt in doubts:
        warnings.warn(f"{path}: {doubt}", stacklevel=2)
    if isinstance(found, CsrArrays):
        matrix = from_csr(found.indptr, found.indices, found.values, shape=found.shape)
    else:
        matrix = from_coo(found.row, found.col, found.values, shape=found.shape)
    return matrix if found.labels is None else matrix.with_labels(found.labels)


def save(path: str | os.PathLike[str], A: Any) -> None:
    """Write a matrix as `.mtx`, `.mtx.gz`, `.mtx.bz2` or SciPy's `.npz`, by the suffix of `path`.

    `load` gives back the same entries in the same order, with exactly the same values. The file is complete
    or absent. `A` is anything that `asmatrix` takes.
    """
    from tilesparse.io.writing import write

    matrix = asmatrix(A).to("cpu", framework="numpy")
    row, col = matrix.coo()
    write(path, CooArrays(matrix.shape, row, col, None if matrix.is_pattern else matrix.values, matrix.labels))
