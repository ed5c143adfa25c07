"""`dgl.sparse`'s matrix: a structure, and for each entry a number or a vector."""

import numbers
from typing import Any, NoReturn

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, LackingError, lacking, translated
from tilesparse.dgl.ops.segment import segment_reduce
from tilesparse.dgl.precision import gather_rows, narrowed
from tilesparse.dgl.random import next_seed
from tilesparse.dgl.relation import Relation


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
        return f"SparseMatrix(indices={self.indices()},\nvalues={self.val},\nshape={self.shape}, nnz={self.nnz}{size})"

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
        return self._relation.kept("duplicates", lambda: ts.coalesce(self._relation.matrix).nnz < self.nnz)

    def coalesce(self) -> "SparseMatrix":
        """By row and column, with duplicates summed."""
        cells, order = self._cells().sort(stable=True)
        counts, val = cells.unique_consecutive(return_counts=True)[1], self.val[order]
        if len(counts) < self.nnz:
            order, val = order[counts.cumsum(0) - 1], _sums(counts, val)
        return SparseMatrix(self._relation.taking(order), val)

    @translated
    def index_select(self, dim: int, index: Tensor) -> "SparseMatrix":
        """Some rows (`dim=0`) or columns, in any order and with repeats."""
        part, ids = ts.slice_rows(self._along(dim)._relation.matrix, index)
        return SparseMatrix(Relation.of(part), gather_rows(self.val, ids))._along(dim)

    def range_select(self, dim: int, index: slice) -> "SparseMatrix":
        """A range of rows or of columns."""
        return self.index_select(dim, index)  # type: ignore[arg-type]

    @translated
    def sample(
        self, dim: int, fanout: int, ids: Any = None, replace: bool = False, bias: bool = False
    ) -> "SparseMatrix":
        """Some rows or columns, by default all, with `fanout` entries each. `bias` draws by their values."""
        side = self._along(dim)
        options: Any = {"weights": self.val if bias else None, "replace": replace, "seed": next_seed()}
        indptr, drawn = ts.sample_rows(side._relation.matrix, slice(None) if ids is None else ids, fanout, **options)
        part = ts.from_csr(indptr, side._relation.src[drawn], shape=(len(indptr) - 1, side.shape[1]))
        return SparseMatrix(Relation.of(part), gather_rows(self.val, drawn))._along(dim)

    def to(self, device: Any = None, dtype: torch.dtype | None = None) -> "SparseMatrix":
        val = self.val.to(device, dtype)
        relation = self._relation if val.device == self.device else self._relation.to(val.device)
        return SparseMatrix(relation, val, is_diagonal=self._is_diagonal)

    def _like(self, val: Tensor) -> "SparseMatrix":
        return SparseMatrix(self._relation, val, is_diagonal=self._is_diagonal)

    def _along(self, dim: Any) -> "SparseMatrix":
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


def _sums(counts: Tensor, val: Tensor) -> Tensor:
    """The sum of each run of so many values. As in SciPy, that of booleans says whether any is true."""
    if val.is_complex():
        return torch.complex(_sums(counts, val.real), _sums(counts, val.imag))
    sums = segment_reduce(counts, val)
    return sums.bool() if val.dtype == torch.bool else narrowed(sums, val.dtype)
