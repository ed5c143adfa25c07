"""The matrix that each rank holds."""

from typing import Any, NoReturn

from tilesparse.api.matrix.dense_product import accept_operand
from tilesparse.api.matrix.labels import Labels
from tilesparse.distributed.product import DistributedSpmm, Side
from tilesparse.formats.csr import Array
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.torch.matmul import torch_function


class DistributedMatrix:
    """One rank's part of a matrix. Make one with `load`.

    `rows` and `cols` are the global ids that this rank owns, and `D @ X[D.cols]` is `(A @ X)[D.rows]`. `shape` and
    `nnz` are those of the whole matrix, and `labels` are the names of `rows`, if it had any.
    """

    shape: tuple[int, int]
    nnz: int
    rows: Array
    cols: Array
    labels: Array | None

    __array_ufunc__ = None
    __torch_function__: Any = classmethod(torch_function)

    def __init__(self, side: Side, shape: tuple[int, int], nnz: int, rows: Array, cols: Array, labels: Labels) -> None:
        if not isinstance(side, Side):
            raise TypeError("make a DistributedMatrix with tilesparse.distributed.load")
        self._operand, self.shape, self.nnz, self.rows, self.cols = side, shape, nnz, rows, cols
        self._labels, self.labels = labels, labels.rows

    @property
    def T(self) -> "DistributedMatrix":
        """The transpose, on the same ranks: `D.T @ Y[D.rows]` is `(A.T @ Y)[D.cols]`."""
        side = self._operand.transposed()
        return DistributedMatrix(side, self.shape[::-1], self.nnz, self.cols, self.rows, self._labels.transposed())

    def __matmul__(self, X: Any) -> Any:
        return _multiply(self._operand, X, 0)

    def __rmatmul__(self, X: Any) -> Any:
        return _multiply(self._operand.transposed(), X, -1).swapaxes(0, -1)

    def __deepcopy__(self, memo: Any) -> "DistributedMatrix":
        return self  # So that a model which holds it can be copied.

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DistributedMatrix belongs to its process group and cannot be pickled; load its folder again")

    def __repr__(self) -> str:
        ranks, (rows, cols) = self._operand.share.ranks, self.shape
        return (
            f"<DistributedMatrix {rows:,} x {cols:,}, {self.nnz:,} entries; "
            f"rank {ranks.rank} of {ranks.size} owns {len(self.rows):,} rows>"
        )


def _multiply(side: Side, x: Any, axis: int) -> Any:
    try:
        x = _accept(side, x, axis)
    except (TypeError, ValueError) as error:
        side.share.ranks.refuse(error)
        raise
    return DistributedSpmm().apply(side, x)


def _accept(side: Side, x: Any, axis: int) -> Any:
    """`x` with the axis that meets the matrix first."""
    x, owned = framework_of(x).accept(x, "X"), side.shape[1]
    if not x.shape or x.shape[axis] != owned:
        wanted = f"(..., {owned}), as X[..., D.rows]" if axis else f"({owned}, ...), as X[D.cols]"
        raise ValueError(f"this rank's X must have shape {wanted} has; got {tuple(x.shape)}")
    framework, x = accept_operand(side.local, x.swapaxes(0, -1) if axis else x)
    if framework.NAME == "mindspore":
        raise TypeError("X must be a PyTorch tensor or a NumPy array for torch.distributed, got a MindSpore tensor")
    device_types, device = side.share.ranks.device_types, "cpu" if framework.NAME == "numpy" else x.device.type
    if device not in device_types:
        raise ValueError(f"X must be on {' or '.join(device_types)}, where this process group sends, got {device}")
    return x
