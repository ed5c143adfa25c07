"""What a `SparseMatrix` holds. The code behind its operators works on this, and so need not import that class."""

from typing import Any, Self

from tilesparse.api.checks.index_copy import copy_values
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import NO_LABELS, Labels
from tilesparse.api.types import Numbers
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named, framework_of
from tilesparse.ops.live import Values, current
from tilesparse.ops.operand import Operand


class MatrixData:
    """A matrix's operand (structure and values), the `IndexSpec` of its accessors, and its labels."""

    def __init__(self, operand: Operand, spec: IndexSpec, labels: Labels = NO_LABELS) -> None:
        if not isinstance(operand, Operand):
            raise TypeError("make a SparseMatrix with from_coo, from_csr, from_edge_index, asmatrix or load")
        self._operand, self._spec, self._labels = operand, spec, labels

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._operand.shape

    @property
    def nnz(self) -> int:
        """The number of entries, counting duplicates and stored zeros."""
        return self._operand.nnz

    @property
    def is_pattern(self) -> bool:
        """Whether the matrix has no values of its own, so that every entry counts as one."""
        return self._operand.is_pattern

    @property
    def dtype(self) -> Any:
        """The data type of `values`, as their framework names it, or None for a pattern."""
        return None if self.is_pattern else self._current_values().dtype

    def _transposed(self) -> Self:
        return type(self)(self._operand.transposed(), self._spec, self._labels.transposed())

    def _with_source(self, values: Values | None) -> Self:
        """The same structure with these values, which are not copied: they must be live or private."""
        return type(self)(self._operand.with_values(values), self._spec, self._labels)

    def _with_copy_of(self, values: Numbers | None) -> Self:
        """The same structure with a caller's values, which are checked and, unless live, copied."""
        return self._with_source(
            copy_values(values, self.nnz, framework_named(self._spec.framework), self._spec.device)
        )

    def _with_labels(self, labels: Labels) -> Self:
        return type(self)(self._operand, self._spec, labels)

    def _source(self) -> Values:
        """The values as they are stored: a `Live` or an array. A pattern gives float32 ones."""
        source = self._operand.source
        if source is None:
            return framework_named(self._spec.framework).ones((self.nnz,), "float32", self._spec.device)
        return source

    def _current_values(self) -> Tensor:
        return current(self._source())

    def _needs_gradient(self) -> bool:
        values = current(self._operand.live)
        return values is not None and framework_of(values).needs_gradient(values)
