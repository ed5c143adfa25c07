"""Seeded matrices for the everyday operations, each with SciPy's array of the same cells."""

import numpy as np
import scipy.sparse

import tilesparse as ts

SHAPES = [(7, 9), (1, 6), (5, 1), (12, 12), (4, 0), (0, 3), (3, 40)]
LAYOUTS = ["csr", "csc", "duplicates"]


def pair(seed, shape=None, layout=None, dtype="float64", *, has_specials=False):
    """Small whole numbers, so that sums are exact and ties common. Some are stored zeros, and one row may be full."""
    rng = np.random.default_rng(seed)
    shape, layout = shape or SHAPES[seed % len(SHAPES)], layout or LAYOUTS[seed % len(LAYOUTS)]
    chances = rng.choice([0, 0.2, 0.6, 1], (shape[0], 1))
    row, col = np.nonzero(rng.random(shape) < chances)
    if layout == "duplicates" and len(row):
        order = rng.integers(len(row), size=2 * len(row))
        row, col = row[order], col[order]
    values = rng.integers(0 if np.dtype(dtype).kind in "bu" else -3, 4, len(row)).astype(dtype)
    if has_specials:
        values = np.where(rng.random(len(row)) < 0.1, rng.choice([np.nan, np.inf, -np.inf], len(row)), values).astype(
            dtype
        )
    given = scipy.sparse.coo_array((values, (row, col)), shape)
    with np.errstate(invalid="ignore"):
        return ts.asmatrix(given if layout == "duplicates" else given.asformat(layout)), given.tocsr()


def dense(result):
    """Any result as a NumPy array."""
    result = result.toarray() if hasattr(result, "toarray") else result
    if hasattr(result, "asnumpy"):
        return result.asnumpy()
    return np.asarray(result.detach() if hasattr(result, "detach") else result)


def assert_same(found, expected, *, has_type=True):
    found, expected = dense(found), dense(expected)
    assert found.shape == expected.shape
    assert found.dtype == expected.dtype or not has_type
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
