"""What the operators on a structure share: checking the ids that they are given, and making their results."""

import operator
from typing import Any, cast

import numpy as np

from tilesparse.api.checks.arguments import integers
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.entries import made_like, values_at
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.types import Selection
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.ops.executor import HOST
from tilesparse.ops.structure import Indices
from tilesparse.runtime.limits import check_fits

_OUTSIDE = "which is out of range: ids start at 0 and the matrix has"


class Query:
    """The state of one call of a structure operator: the matrix, its executor and its indices on that device."""

    def __init__(self, A: MatrixLike) -> None:
        self.matrix = matrix = asmatrix(A)
        self.on, self.is_transposed = matrix._spec.executor(), matrix._operand.is_transposed
        self.kernels, self.vectors = self.on.structure, self.on.vectors
        self.indices, (self.rows, self.cols) = matrix._operand.structure.indices(self.on), matrix.shape

    def compressed(self) -> Compressed:
        return self.indices.compressed(self.is_transposed)

    def take_rows(self, rows: Tensor, cols: Tensor | None = None) -> tuple[Csr, Tensor]:
        """The CSR arrays of some rows, optionally cut to some columns, and their entries' ids in the matrix."""
        csr, entry_ids = self.kernels.take_rows(self.compressed(), rows, cols)
        return csr, cast(Tensor, entry_ids)

    def ids(self, given: Selection, name: str, axis: str, *, distinct: bool = False) -> Tensor:
        """Checked ids of "rows", "columns" or "entries", as int64 on the matrix's device."""
        bound = {"rows": self.rows, "columns": self.cols, "entries": self.matrix.nnz}[axis]
        if isinstance(given, slice):
            first, end, step = given.indices(bound)
            count = len(range(first, end, step))
            check_fits(24 * count, f"{name}, with {count:,} ids,")
            return self.vectors.arange(count) * (step if count > 1 else 1) + first if count else self.vectors.zeros(0)
        if is_scalar(given):
            if not 0 <= (number := operator.index(cast(int, given))) < bound:
                raise IndexError(f"{name} is {number}, {_OUTSIDE} {bound:,} {axis}")
            given = [number]
        elif isinstance(given, float):
            raise TypeError(f"{name} must be an integer or hold integers, got {given!r}")
        # An unsigned id that is too large for int64 becomes negative.
        framework, given = framework_of(given), integers(given, name)
        if self.on is HOST and framework.device_of(given) == "cpu":
            # A copy is always contiguous, so each kernel is compiled for one kind of array only.
            ids: Tensor = framework.to_numpy(given).astype(np.int64)
        else:
            ids = self.vectors.int64(self.on_device(given, name)) if given.shape[0] else self.vectors.zeros(0)
        if (at := self.kernels.first_fault(ids, bound, distinct)) is None:
            return ids
        if 0 <= (number := framework.to_numpy(given)[at]) < bound:
            raise ValueError(f"{name} must not repeat an id, but {name}[{at}] is {number} again")
        raise IndexError(f"{name}[{at}] is {number}, {_OUTSIDE} {bound:,} {axis}")

    def on_device(self, array: Tensor, name: str) -> Tensor:
        """An argument on the matrix's device. It may be sent from the host, but one on another device is refused."""
        device = framework_of(array).device_of(array)
        if device not in ("cpu", self.matrix._spec.device):
            raise ValueError(
                f"{name} must be on the host or on {self.matrix._spec.device}, as the matrix is, got {device}"
            )
        return self.on.fetch(array)

    def result(self, ids: Tensor, bound: int = 0) -> Any:
        """A newly computed array of ids up to `bound`, in the matrix's framework and index type."""
        return self.matrix._spec.indices(ids, bound, is_fresh=True)

    def part(
        self, shape: tuple[int, int], given: Indices, entry_ids: Tensor, *, labels: Labels = NO_LABELS
    ) -> SparseMatrix:
        """A matrix with the indices `given`, whose values are those of this matrix's `entry_ids`."""
        return made_like(self.matrix, shape, given, values_at(self.matrix._operand.source, entry_ids), labels)


def is_scalar(given: object) -> bool:
    """Whether this is one integer, of Python or of a framework."""
    if hasattr(given, "ndim"):
        return not given.ndim and framework_of(given).type_name(cast(Tensor, given)).startswith(("int", "uint"))
    return isinstance(given, int) and not isinstance(given, bool)
