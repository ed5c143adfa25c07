"""Matrices in files: `load` and `save`, over one table of formats with a module for each."""

import os
from collections.abc import Sequence

from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.options import Options


def load(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,  # noqa: A002
    columns: Sequence[int | str] | None = None,
    header: bool | None = None,
    bipartite: bool | None = None,
    one_based: bool | None = None,
    symmetric: bool | None = None,
    relabel: bool = False,
) -> SparseMatrix:
    """Read a matrix or a graph. An option of None follows what the file declares, and otherwise means no.

    Entry `k` is the `k`-th in the file, and mirrors follow all the listed entries. A malformed or ambiguous file
    raises `ValueError`, with the line, the cause and any option that settles it.

    Parameters
    ----------
    path : path
        It may be compressed with gzip, bzip2 or xz, or be a zip or tar archive of one matrix.
    format : {"mtx", "npz", "mat", "edges", "adjacency", "metis", "dimacs", "smtx", "svmlight", "csr-folder"}
        By default, what the file's own marks say, or else its suffix.
    columns : (source, target) or (source, target, weight)
        Of an edge list, by position from 0 or by name. The rest are left out.
    header : bool
        Whether the first row of an edge list is one.
    bipartite : bool
        Rows and columns are different things, so the matrix is rectangular.
    one_based : bool
        Ids count from 1.
    symmetric : bool
        Add the mirror of each edge, unless it is a loop or the file lists the mirror with the same weight.
    relabel : bool
        Number names or huge ids by first appearance, and keep them in `labels`, or `row_labels` and `col_labels`.

    Examples
    --------
    >>> ratings = ts.load("ratings.dat", columns=(0, 1, 2), bipartite=True, relabel=True)
    """
    from tilesparse.io.formats import read  # with its decompressors, too slow for `import tilesparse`

    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, not {type(path).__name__}")
    return read(path, Options(format, columns, header, bipartite, one_based, symmetric, relabel))


def save(path: str | os.PathLike[str], A: MatrixLike) -> None:
    """Write a matrix as `.mtx`, `.mtx.gz`, `.mtx.bz2` or SciPy's `.npz`, by the suffix of `path`.

    `load` gives back the same entries in the same order, with exactly the same values and labels. The file is
    complete or absent. `A` is anything that `asmatrix` takes.
    """
    from tilesparse.io.formats import write

    write(path, asmatrix(A).to("cpu", framework="numpy"))
