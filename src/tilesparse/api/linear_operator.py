"""What makes a plan a SciPy `LinearOperator`, without losing a tensor's framework or gradient on the way."""

from typing import TYPE_CHECKING, Any

from scipy.sparse.linalg import LinearOperator

from tilesparse.api.dense import multiply, multiply_from_left
from tilesparse.frameworks import framework_of, is_sparse
from tilesparse.ops.operand import Operand

if TYPE_CHECKING:  # SciPy's stubs allow NumPy operands only.
    _Operator = Any
else:
    _Operator = LinearOperator


class SparseOperator(_Operator):  # type: ignore[misc]
    """SciPy's methods keep their own checks for NumPy arrays. They would turn a tensor into one, so it skips them."""

    shape: tuple[int, int]
    _operand: Operand

    def __matmul__(self, X: Any) -> Any:
        if isinstance(X, LinearOperator):
            return super().dot(X)
        return self.matrix @ X if is_sparse(X) else multiply(self._operand, X)

    def __rmatmul__(self, X: Any) -> Any:
        return self.matrix.__rmatmul__(X) if is_sparse(X) else multiply_from_left(self._operand, X)

    def matvec(self, x: Any) -> Any:
        """`P @ x` for a vector."""
        return self._matmat(x) if _is_tensor(x) else super().matvec(x)

    def matmat(self, X: Any) -> Any:
        """`P @ X` for a matrix."""
        return self._matmat(X) if _is_tensor(X) else super().matmat(X)

    def rmatvec(self, x: Any) -> Any:
        """`P.H @ x` for a vector."""
        return self._rmatmat(x) if _is_tensor(x) else super().rmatvec(x)

    def rmatmat(self, X: Any) -> Any:
        """`P.H @ X` for a matrix."""
        return self._rmatmat(X) if _is_tensor(X) else super().rmatmat(X)

    def _matmat(self, X: Any) -> Any:
        return multiply(self._operand, X)

    _matvec = _matmat

    def _rmatmat(self, X: Any) -> Any:
        if _is_tensor(X):  # It is real.
            return multiply(self._operand.transposed(), X)
        return multiply(self._operand.transposed(), X.conj()).conj()

    _rmatvec = _rmatmat

    def _transpose(self) -> Any:
        return self.T

    def _adjoint(self) -> Any:
        return super()._adjoint() if self.dtype.kind == "c" else self.T


def _is_tensor(array: Any) -> bool:
    return framework_of(array).NAME != "numpy"
