"""The matrix that each rank holds."""

from typing import Any, NoReturn, cast

from tilesparse.api.matrix.dense_product import accept_operand
from tilesparse.api.matrix.labels import Labels
from tilesparse.distributed.product import DistributedOperand, DistributedSpmm
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import TensorT
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.torch.matmul import torch_function


class DistributedMatrix:
    """One rank's part of a partitioned matrix. Make one with `load`.

    `D @ X[D.cols]` is `(A @ X)[D.rows]`. Products are collective: all ranks must make the same ones in the same order,
    backward passes included. The values are constants, and the object cannot be pickled.

    Attributes
    ----------
    shape : (int, int)
        The shape of the whole matrix.
    nnz : int
        The number of entries in the whole matrix.
    rows : int64 array
        The global ids of the rows that this rank owns, in the order of its rows of a result.
    cols : int64 array
        The global ids of the columns that this rank owns, in the order of its rows of `X`.
    labels : array or None
        The names of `rows`, if the matrix had any.

    Examples
    --------
    >>> import torch.distributed as dist
    >>> stats = ts.distributed.partition(ts.from_coo([0, 1], [1, 0], [2.0, 3.0]), 1, "parts")
    >>> dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    >>> D = ts.distributed.load("parts")
    >>> x, y = np.array([1.0, 10.0]), np.zeros(2)
    >>> y[D.rows] = D @ x[D.cols]
    >>> y
    array([20.,  3.])
    >>> dist.destroy_process_group()
    """

    shape: tuple[int, int]
    nnz: int
    rows: Array
    cols: Array
    labels: Array | None

    __array_ufunc__ = None
    __torch_function__: Any = classmethod(torch_function)

    def __init__(
        self, operand: DistributedOperand, shape: tuple[int, int], nnz: int, rows: Array, cols: Array, labels: Labels
    ) -> None:
        if not isinstance(operand, DistributedOperand):
            raise TypeError("make a DistributedMatrix with tilesparse.distributed.load")
        self._operand, self.shape, self.nnz, self.rows, self.cols = operand, shape, nnz, rows, cols
        self._labels, self.labels = labels, labels.rows

    @property
    def T(self) -> "DistributedMatrix":
        """The transpose, on the same ranks: `D.T @ Y[D.rows]` is `(A.T @ Y)[D.cols]`."""
        operand = self._operand.transposed()
        return DistributedMatrix(operand, self.shape[::-1], self.nnz, self.cols, self.rows, self._labels.transposed())

    def __matmul__(self, X: TensorT) -> TensorT:
        """`D @ X`: this rank's rows of the product, from its rows of the dense operand.

        `X` is a NumPy array or a PyTorch tensor of shape `(len(D.cols), ...)`, and a tensor gets gradients. The
        result has the shape `(len(D.rows), ...)`. If a rank dies or does not take part, the others raise
        `RuntimeError`.
        """
        return _multiply(self._operand, X, 0)

    def __rmatmul__(self, X: TensorT) -> TensorT:
        """`X @ D`: this rank's columns of the product, for `X` of shape `(..., len(D.rows))`."""
        return cast(TensorT, _multiply(self._operand.transposed(), X, -1).swapaxes(0, -1))

    def __deepcopy__(self, memo: object) -> "DistributedMatrix":
        return self  # So that a model which holds it can be copied.

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DistributedMatrix belongs to its process group and cannot be pickled; load its folder again")

    def __repr__(self) -> str:
        ranks, (rows, cols) = self._operand.part.ranks, self.shape
        return (
            f"<DistributedMatrix {rows:,} x {cols:,}, {self.nnz:,} entries; "
            f"rank {ranks.rank} of {ranks.size} owns {len(self.rows):,} rows>"
        )


def _multiply(operand: DistributedOperand, x: TensorT, axis: int) -> TensorT:
    try:
        x = _accept(operand, x, axis)
    except (TypeError, ValueError) as error:
        operand.part.ranks.refuse(error)
        raise
    return cast(TensorT, DistributedSpmm().apply(operand, x))


def _accept(operand: DistributedOperand, x: Any, axis: int) -> Any:
    """`x` checked and promoted, with the contracted axis first."""
    x, owned = framework_of(x).accept(x, "X"), operand.shape[1]
    if not x.shape or x.shape[axis] != owned:
        wanted = f"(..., {owned}), as X[..., D.rows]" if axis else f"({owned}, ...), as X[D.cols]"
        raise ValueError(f"this rank's X must have shape {wanted} has; got {tuple(x.shape)}")
    framework, x = accept_operand(operand.local, x.swapaxes(0, -1) if axis else x)
    if framework.NAME == "mindspore":
        raise TypeError("X must be a PyTorch tensor or a NumPy array for torch.distributed, got a MindSpore tensor")
    device_types, device = operand.part.ranks.device_types, "cpu" if framework.NAME == "numpy" else x.device.type
    if device not in device_types:
        raise ValueError(f"X must be on {' or '.join(device_types)}, where this process group sends, got {device}")
    return x
