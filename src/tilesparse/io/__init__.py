"""`load` and `save`. Each file format has its own module, and `formats` chooses among them."""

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
    r"""Read a sparse matrix or a graph from a file.

    Entry `k` is the `k`-th in the file, and mirrored entries follow all the listed ones. An option that is None
    follows what the file declares, and otherwise counts as False.

    Parameters
    ----------
    path : str or path
        The file may be compressed with gzip, bzip2 or xz, or be a zip or tar archive of one matrix.
    format : str, optional
        One of "mtx", "npz", "mat", "edges", "adjacency", "metis", "dimacs", "smtx", "svmlight" and "csr-folder". By
        default it is recognised from the contents, or else from the suffix.
    columns : sequence of int or str, optional
        `(source, target)` or `(source, target, weight)` of an edge list, by position from 0 or by name. Other columns
        are ignored. The source is the entry's row.
    header : bool, optional
        Whether the first row of an edge list is a header.
    bipartite : bool, optional
        Rows and columns are different sets of nodes, so the matrix is rectangular.
    one_based : bool, optional
        Ids count from 1.
    symmetric : bool, optional
        Add the mirror of each edge, unless it is a loop or the file lists the mirror with the same weight.
    relabel : bool
        Number names or huge ids by first appearance, and keep them in `labels`, or in `row_labels` and `col_labels`.

    Returns
    -------
    SparseMatrix
        Its accessors return NumPy arrays. It is a pattern if the file has no values.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message has the line, the cause and any option that resolves it.

    Examples
    --------
    >>> with open("friends.csv", "w") as file:
    ...     print("source,target", "ann,bob", "bob,eve", sep="\n", file=file)
    >>> G = ts.load("friends.csv", relabel=True, symmetric=True)
    >>> G
    <SparseMatrix 3 x 3, 4 entries, pattern>
    >>> G.labels.tolist()
    ['ann', 'bob', 'eve']
    """
    from tilesparse.io.formats import read  # Its decompressors would slow down `import tilesparse`.

    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, not {type(path).__name__}")
    return read(path, Options(format, columns, header, bipartite, one_based, symmetric, relabel))


def save(path: str | os.PathLike[str], A: MatrixLike) -> None:
    """Write a sparse matrix to a Matrix Market or SciPy `.npz` file.

    `load` gives back the same entries in the same order, with exactly the same values and labels. The write is atomic.

    Parameters
    ----------
    path : str or path
        Its suffix chooses the format: `.mtx`, `.mtx.gz`, `.mtx.bz2` or `.npz`.
    A : SparseMatrix, Plan or sparse array
        Of a plan, only the matrix is written. `Plan.save` also keeps the analysis.

    Examples
    --------
    >>> ts.save("matrix.mtx", ts.from_coo([1, 0], [0, 2], [0.5, 2.0]))
    >>> ts.load("matrix.mtx").values
    array([0.5, 2. ])
    """
    from tilesparse.io.formats import write

    write(path, asmatrix(A).to("cpu", framework="numpy"))
