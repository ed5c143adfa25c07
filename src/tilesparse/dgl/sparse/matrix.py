"""`dgl.sparse`'s matrix: a structure, and for each entry a number or a vector."""

import numbers
from typing import NoReturn

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, LackingError, lacking
from tilesparse.dgl.hints import Device, Ids
from tilesparse.dgl.ids import as_idtype, as_tensor, by_first_appearance, extent
from tilesparse.dgl.ops.segment import segment_reduce
from tilesparse.dgl.precision import gather_rows, narrowed
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.relation import Relation


class OperandError(DGLError, TypeError):
    """An operand of the wrong kind, such as a number added to a matrix."""


class SparseMatrix:
    """Make one with `spmatrix`, `from_coo` and their like. The operators of `dgl.sparse` are its methods too."""

    def __init__(self, relation: Relation, val: Tensor | None, *, is_diagonal: bool = False) -> None:
        val = torch.ones(relation.num_edges, device=relation.src.device) if val is None else val
        if not isinstance(val, Tensor) or val.ndim not in (1, 2) or len(val) != relation.num_edges:
            got = tuple(val.shape) if isinstance(val, Tensor) else type(val).__name__
            raise DGLError(
                f"val must be a tensor of shape ({relation.num_edges},) or ({relation.num_edges}, d), got {got}"
            )
        if val.device != relation.src.device:
            raise DGLError(f"val must be on {relation.src.device}, as the indices are, got {val.device}")
        self._relation, self.val, self._is_diagonal = relation, val, is_diagonal

    def __getattr__(self, name: str) -> NoReturn:
        raise LackingError(lacking(f"SparseMatrix.{name}"))

    def __repr__(self) -> str:
        size = f", val_size={tuple(self.val.shape[1:])}" if self.val.ndim > 1 else ""
        tensors = _labelled("indices=", repr(self.indices())), _labelled("values=", repr(self.val))
        return _labelled("SparseMatrix(", ",\n".join([*tensors, f"shape={self.shape}, nnz={self.nnz}{size})"]))

    @property
    def shape(self) -> tuple[int, int]:
        return self._relation.num_dst, self._relation.num_src

    @property
    def nnz(self) -> int:
        return self._relation.num_edges

    @property
    def dtype(self) -> torch.dtype:
        return self.val.dtype

    @property
    def device(self) -> torch.device:
        return self.val.device

    @property
    def row(self) -> Tensor:
        return self._relation.dst.clone()

    @property
    def col(self) -> Tensor:
        return self._relation.src.clone()

    @property
    def T(self) -> "SparseMatrix":
        return SparseMatrix(
            self._relation.kept("reversed", self._relation.reversed), self.val, is_diagonal=self._is_diagonal
        )

    def transpose(self) -> "SparseMatrix":
        return self.T

    t = transpose

    def coo(self) -> tuple[Tensor, Tensor]:
        return self.row, self.col

    def indices(self) -> Tensor:
        return torch.stack([self._relation.dst, self._relation.src])

    def csr(self) -> tuple[Tensor, Tensor, Tensor]:
        """Pointers, columns, and where each entry's value is in `val`."""
        return tuple(self._relation.matrix.csr())

    def csc(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.T.csr()

    def to_dense(self) -> Tensor:
        """With duplicates summed."""
        merged = self.coalesce()
        return merged.val.new_zeros(*self.shape, *self.val.shape[1:]).index_put_(merged.coo(), merged.val)

    def is_diag(self) -> bool:
        """Whether it was made as a diagonal matrix."""
        return self._is_diagonal

    def has_duplicate(self) -> bool:
        return self._relation.has_parallel_edges

    def coalesce(self) -> "SparseMatrix":
        """By row and column, with duplicates summed."""
        cells, order = self._cells().sort(stable=True)
        counts, val = cells.unique_consecutive(return_counts=True)[1], self.val[order]
        if len(counts) < self.nnz:
            order, val = order[counts.cumsum(0) - 1], _sums(counts, val)
        return SparseMatrix(self._relation.taking(order), val)

    def index_select(self, dim: int, index: Tensor) -> "SparseMatrix":
        """Some rows (`dim=0`) or columns, in any order and with repeats."""
        side = self._along(dim)
        part, ids = ts.slice_rows(side._relation.matrix, side._rows(index, "index"))
        return SparseMatrix(Relation.of(part), gather_rows(self.val, ids))._along(dim)

    def range_select(self, dim: int, index: slice) -> "SparseMatrix":
        """A range of rows or of columns."""
        if not isinstance(index, slice):
            raise OperandError(f"index must be a slice, got {type(index).__name__}")
        chosen = range(self._along(dim).shape[0])[index]
        return self.index_select(dim, chosen.start + chosen.step * torch.arange(len(chosen), device=self.device))

    def sample(
        self, dim: int, fanout: int, ids: Ids | None = None, replace: bool = False, bias: bool = False
    ) -> "SparseMatrix":
        """Some rows or columns, by default all, with `fanout` entries each. `bias` draws by their values."""
        if not isinstance(fanout, numbers.Integral) or fanout < -1:
            raise DGLError(f"fanout must be a number of entries, or -1 for all, got {fanout!r}")
        if bias and (self.val.ndim > 1 or not bool(((self.val >= 0) & self.val.isfinite()).all())):
            raise DGLError("with bias, each value must be one finite number that is not negative")
        side = self._along(dim)
        rows, weights = slice(None) if ids is None else side._rows(ids, "ids"), self.val if bias else None
        indptr, drawn = ts.sample_rows(
            side._relation.matrix, rows, fanout, weights=weights, replace=replace, seed=next_seed()
        )
        part = ts.from_csr(indptr, side._relation.src[drawn], shape=(len(indptr) - 1, side.shape[1]))
        return SparseMatrix(Relation.of(part), gather_rows(self.val, drawn))._along(dim)

    def compact(self, dim: int, leading_indices: Ids | None = None) -> tuple["SparseMatrix", Tensor]:
        """Without its empty rows (`dim=0`) or columns, and the old index of each that is left.

        `leading_indices` come first, whether or not they are empty. The others keep their order.
        """
        side = self._along(dim)
        old, rows = side._relation, side._rows([] if leading_indices is None else leading_indices, "leading_indices")
        filled, places = old.dst.unique(return_inverse=True)
        kept, renumbered = by_first_appearance(torch.cat([rows, filled]))
        relation = Relation(old.src, renumbered[len(rows) :][places], old.num_src, len(kept))
        return SparseMatrix(relation, self.val)._along(dim), kept

    def to(self, device: Device = None, dtype: torch.dtype | None = None) -> "SparseMatrix":
        val = self.val.to(device, dtype)
        relation = self._relation if val.device == self.device else self._relation.to(val.device)
        return SparseMatrix(relation, val, is_diagonal=self._is_diagonal)

    def _like(self, val: Tensor) -> "SparseMatrix":
        return SparseMatrix(self._relation, val, is_diagonal=self._is_diagonal)

    def _rows(self, given: Ids, name: str) -> Tensor:
        """Indices of rows, like the matrix's own."""
        rows = as_tensor(given, name)
        if (end := extent(rows, name)) > self.shape[0]:
            raise DGLError(f"{name} holds {end - 1}, which is out of range for an axis of {self.shape[0]}")
        return as_idtype(rows, self._relation.dst.dtype, name).to(self.device)

    def _along(self, dim: object) -> "SparseMatrix":
        """The matrix whose rows are this one's axis `dim`."""
        if not isinstance(dim, numbers.Integral) or dim not in (0, 1):
            raise DGLError(f"dim must be 0 or 1, got {dim!r}")
        return self.T if dim else self

    def _cells(self) -> Tensor:
        return self._relation.dst.long() * self.shape[1] + self._relation.src

    def cpu(self) -> "SparseMatrix":
        return self.to("cpu")

    def cuda(self) -> "SparseMatrix":
        return self.to("cuda")

    def double(self) -> "SparseMatrix":
        return self.to(dtype=torch.float64)

    def long(self) -> "SparseMatrix":
        return self.to(dtype=torch.int64)

    def float(self) -> "SparseMatrix":
        return self.to(dtype=torch.float32)

    def int(self) -> "SparseMatrix":
        return self.to(dtype=torch.int32)


def check_sparse(matrix: object, name: str) -> None:
    """An argument that must be a matrix of `dgl.sparse`."""
    if not isinstance(matrix, SparseMatrix):
        raise OperandError(f"{name} must be a SparseMatrix, got {type(matrix).__name__}")


def check_dense(tensor: object, name: str) -> None:
    """An argument that must be a tensor."""
    if not isinstance(tensor, Tensor):
        raise OperandError(f"{name} must be a tensor, got {type(tensor).__name__}")


def _labelled(label: str, text: str) -> str:
    """Later lines stay aligned with the first."""
    return label + text.replace("\n", "\n" + " " * len(label))


def _sums(counts: Tensor, val: Tensor) -> Tensor:
    """The sum of each run of so many values. As in SciPy, that of booleans says whether any is true."""
    if val.is_complex():
        return torch.complex(_sums(counts, val.real), _sums(counts, val.imag))
    sums = segment_reduce(counts, val)
    return sums.bool() if val.dtype == torch.bool else narrowed(sums, val.dtype)
