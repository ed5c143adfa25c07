"""SciPy's names for a matrix's conversions, and the products by which `scipy.sparse.linalg` knows an operator."""

import operator
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from tilesparse.api.matrix import export
from tilesparse.api.matrix.data import MatrixData
from tilesparse.api.matrix.dense_product import multiply
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.untraced import untraced

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csc_array, csr_array


class ScipyNames(MatrixData):
    @property
    def ndim(self) -> int:
        """2, the number of axes."""
        return 2

    def transpose(self) -> Self:
        """The same as `T`.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> ts.from_coo([0], [2]).transpose().shape
        (3, 1)
        """
        return self._transposed()

    @untraced
    def toarray(self) -> Any:
        """The same as `to_dense`.

        Returns
        -------
        array or tensor of shape (m, n)

        Examples
        --------
        >>> ts.from_coo([0], [1], [2.0]).toarray()
        array([[0., 2.]])
        """
        return export.to_dense(self)

    @untraced
    def tocsr(self) -> "csr_array[Any, tuple[int, int]]":
        """The same as `to_scipy`.

        Returns
        -------
        scipy.sparse.csr_array

        Examples
        --------
        >>> ts.from_coo([1, 0], [0, 1]).tocsr().indices.tolist()
        [1, 0]
        """
        return cast("csr_array[Any, tuple[int, int]]", export.to_scipy(self))

    @untraced
    def tocsc(self) -> "csc_array[Any]":
        """Copy the matrix to SciPy's compressed columns, with sorted rows and duplicates summed.

        Returns
        -------
        scipy.sparse.csc_array

        Examples
        --------
        >>> ts.from_coo([0, 1], [1, 0]).tocsc().indices.tolist()
        [1, 0]
        """
        return cast("csc_array[Any]", export.to_scipy(self, "csc"))

    @untraced
    def tocoo(self) -> "coo_array[Any, tuple[int, int]]":
        """Copy the matrix to SciPy's coordinates, sorted by row and column and with duplicates summed.

        Returns
        -------
        scipy.sparse.coo_array

        Examples
        --------
        >>> ts.from_coo([1, 0], [0, 1]).tocoo().row.tolist()
        [0, 1]
        """
        return cast("coo_array[Any, tuple[int, int]]", export.to_scipy(self, "coo"))

    def copy(self) -> Self:
        """The matrix itself, since it never changes. Live values stay live.

        Returns
        -------
        SparseMatrix

        Examples
        --------
        >>> ts.eye(2).copy().nnz
        2
        """
        return self

    def dot(self, X: TensorT) -> TensorT:
        """The same as `A @ X`.

        Parameters
        ----------
        X : array, tensor or sparse matrix

        Returns
        -------
        array, tensor or SparseMatrix

        Examples
        --------
        >>> ts.from_coo([0], [1], [2.0]).dot(np.ones(2))
        array([2.])
        """
        return cast(TensorT, operator.matmul(self, X))

    def matvec(self, x: TensorT) -> TensorT:
        """`A @ x`, under the name by which SciPy's solvers call it.

        Parameters
        ----------
        x : array or tensor of shape (n, ...)
            A pattern takes an array of integers as float64, from which a solver learns the type to work in.

        Returns
        -------
        array or tensor of shape (m, ...)

        Examples
        --------
        >>> from scipy.sparse.linalg import cg
        >>> cg(ts.from_coo([0, 1], [0, 1], [2.0, 4.0]), np.ones(2))[0].round(3)
        array([0.5 , 0.25])
        """
        operand: Tensor = np.asarray(x) if framework_of(x) is NUMPY else x
        if self.is_pattern and isinstance(operand, np.ndarray) and operand.dtype.kind in "biu":
            operand = operand.astype(np.float64)
        return cast(TensorT, multiply(self._operand, operand))

    def rmatvec(self, x: TensorT) -> TensorT:
        """The product of the conjugate transpose and `x`.

        Parameters
        ----------
        x : array or tensor of shape (m, ...)

        Returns
        -------
        array or tensor of shape (n, ...)

        Examples
        --------
        >>> ts.from_coo([0], [1], [2j]).rmatvec(np.ones(1)).imag.tolist()
        [-0.0, -2.0]
        """
        if "complex" in str(self.dtype):
            return cast(TensorT, np.conj(self._transposed().matvec(np.conj(np.asarray(x)))))
        return self._transposed().matvec(x)

    matmat, rmatmat = matvec, rmatvec
