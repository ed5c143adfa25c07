"""Giving a matrix one of our subclasses."""

from typing import cast

import scipy.sparse

from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.scipy.classes import adopted
from tilesparse.scipy.products import Compressed


def wrap(S: MatrixLike) -> Compressed:
    """A SciPy array on the buffers of `S`, whose products with dense and sparse operands use all cores.

    Parameters
    ----------
    S : sparse array or matrix of SciPy, SparseMatrix or Plan
        CSR and CSC share all their state, so any edit through either object shows in both. The rest are copied to CSR.

    Returns
    -------
    csr_array, csc_array, csr_matrix or csc_matrix
        Our subclass of SciPy's class of that name. Its transposes, slices, copies and conversions are wrapped too.

    Examples
    --------
    >>> import scipy.sparse, tilesparse.scipy
    >>> W = tilesparse.scipy.wrap(scipy.sparse.csr_array([[1.0, 2.0], [0.0, 3.0]]))
    >>> scipy.sparse.issparse(W), W.T @ np.ones(2)
    (True, array([1., 5.]))
    """
    given = cast(Compressed, S if scipy.sparse.issparse(S) else asmatrix(S).to_scipy())
    return adopted(given if given.format in ("csr", "csc") else given.tocsr())
