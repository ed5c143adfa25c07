"""What a reader may do with any file: refuse it by name, or give something that works."""

import warnings

import numpy as np

import tilesparse as ts

_SMALL = 10_000  # A valid file may describe a matrix that is too large to multiply in passing.


def opened(read, path, refusal=ValueError):
    """What `read` gives, or None if it refuses in a short line of text. No warning may come."""
    with warnings.catch_warnings(action="error"):
        try:
            return read(path)
        except refusal as error:
            if str(path) not in str(error) or not str(error).isprintable() or len(str(error)) > 2000:
                raise
    return None


def _check_labels(sides, shape):
    for names, size in zip(sides, shape, strict=True):
        assert names is None or (len(names) == size and all(isinstance(name, str | int) for name in names.tolist()))


def check_matrix(A):
    """Its entries lie inside it, and its names can be read. Of a plan, the products are right too."""
    if A is None or max(A.shape) > _SMALL:
        return
    matrix = ts.asmatrix(A)
    (row, col), (rows, cols) = matrix.coo(), A.shape
    assert ((row >= 0) & (row < rows) & (col >= 0) & (col < cols)).all()
    assert matrix.is_pattern or matrix.values.shape == row.shape
    _check_labels((matrix.row_labels, matrix.col_labels), A.shape)
    if isinstance(A, ts.Plan):
        repr(A.stats)
        values = np.arange(A.nnz, dtype=np.float32)
        for width in (1, 7):
            X = np.arange(cols * width, dtype=np.float32).reshape(cols, width) % 7
            expected = np.zeros((rows, width))
            np.add.at(expected, row, values[:, None] * X[col])
            np.testing.assert_array_equal(A.with_values(values) @ X, expected)


def check_part(part, shape):
    """Its ids are within the matrix, and what it sends is its own."""
    if part is not None:
        check_matrix(part.matrix)
        for ids, size in ((part.rows, shape[0]), (part.cols, shape[1]), (part.send, len(part.cols))):
            assert ((ids >= 0) & (ids < size)).all()
        assert len(part.cols) + sum(part.fetch_counts) == part.matrix.shape[1]
        _check_labels(part.labels, (len(part.rows), len(part.cols)))


def check_graphs(found):
    """Their edges join their nodes, and their features have a row for each."""
    for g in found[0] if found else ():
        repr(g)
        for etype in g.canonical_etypes:
            sizes = g.num_src_nodes(etype[0]), g.num_dst_nodes(etype[2])
            for ids, size in zip(g.edges(etype=etype), sizes, strict=True):
                assert ((ids >= 0) & (ids < size)).all()
            assert all(len(feature) == g.num_edges(etype) for feature in g.edges[etype].data.values())
