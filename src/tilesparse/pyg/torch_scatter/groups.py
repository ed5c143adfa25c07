"""Groups along any axis of a tensor, as groups of the rows of a matrix, which is what our operators take.

The axes along which the groups differ are *batch* axes. They are laid end to end with the grouped axis to make the
rows, and all other axes make the columns.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.messages.group_reductions import GroupReduction
from tilesparse.pyg.torch_scatter.utils import broadcast


class Groups(ABC):
    """`size` groups of the `length` items along the axis `dim`, in each batch of tensors shaped like `like`."""

    size: int
    length: int

    def __init__(self, like: Tensor, dim: int, batch_axes: list[int]) -> None:
        self.dim, self._shape = dim, list(like.shape)
        self._order = [
            *batch_axes,
            dim,
            *(axis for axis in range(like.dim()) if axis != dim and axis not in batch_axes),
        ]
        self._batches = math.prod([like.shape[axis] for axis in batch_axes])
        self._width = math.prod([like.shape[axis] for axis in self._order[len(batch_axes) + 1 :]])

    def reduce(self, src: Tensor, reduce: GroupReduction, correction: int = 1) -> Tensor:
        """A tensor like `src` with an item for each group, or for a softmax with its own shape."""
        found = self._reduce(self._rows(src), reduce, correction)
        return self._shaped(found, self.length) if reduce.endswith("softmax") else self._of_groups(found)

    def extremes(self, src: Tensor, reduce: GroupReduction) -> tuple[Tensor, Tensor]:
        """The maxima or minima, and their places along `dim`, which in an empty group is its length."""
        values, rows = self._extremes(self._rows(src), reduce)
        places = rows % max(self.length, 1) if self._batches > 1 else rows
        return self._of_groups(values), self._of_groups(torch.where(rows < 0, self.length, places))

    def counts(self, device: torch.device) -> Tensor:
        """Each group's number of items, in the shape of a reduction."""
        counts = self._reduce(torch.ones(self._batches * self.length, 1, dtype=torch.int64, device=device), "sum", 0)
        return self._of_groups(counts, is_one_column=True)

    def gather(self, src: Tensor) -> Tensor:
        """For each item, what `src` has for its group."""
        return self._shaped(self._gather(self._rows(src)), self.length)

    @abstractmethod
    def _reduce(self, rows: Tensor, reduce: GroupReduction, correction: int) -> Tensor: ...
    @abstractmethod
    def _extremes(self, rows: Tensor, reduce: GroupReduction) -> tuple[Tensor, Tensor]: ...
    @abstractmethod
    def _gather(self, rows: Tensor) -> Tensor: ...

    def _of_groups(self, rows: Tensor, *, is_one_column: bool = False) -> Tensor:
        return self._shaped(
            rows.expand(-1, self._width) if is_one_column else rows, self.size, copies=not is_one_column
        )

    def _rows(self, tensor: Tensor) -> Tensor:
        return tensor.permute(self._order).reshape(self._batches * tensor.shape[self.dim], self._width)

    def _shaped(self, rows: Tensor, length: int, *, copies: bool = True) -> Tensor:
        permuted = rows.reshape([length if axis == self.dim else self._shape[axis] for axis in self._order])
        shaped = permuted.permute([self._order.index(axis) for axis in range(len(self._order))])
        return shaped.contiguous() if copies else shaped


class ByIndex(Groups):
    """`index` broadcasts to `like`, whose length along `dim` may instead be that of the groups, for `gather`."""

    def __init__(self, like: Tensor, index: Tensor, dim: int, size: int | None, length: int | None = None) -> None:
        dim = _axis(dim, like)
        self.length = like.shape[dim] if length is None else length
        shape = [self.length if axis == dim else each for axis, each in enumerate(like.shape)]
        whole = broadcast(index, like.new_empty(()).expand(shape), dim)
        batch_axes = [axis for axis in range(like.dim()) if axis != dim and whole.stride(axis) and shape[axis] != 1]
        super().__init__(like, dim, batch_axes)
        self.size = group_count(index) if size is None else size
        columns = whole.permute(self._order).reshape(self._batches, self.length, self._width)
        ids = columns[:, :, 0] if self._width else columns.new_zeros(self._batches, self.length)
        if self._batches > 1:  # An id out of range would land in another batch, so it becomes one that is refused.
            firsts = torch.arange(self._batches, device=ids.device)[:, None] * self.size
            ids = torch.where((ids >= 0) & (ids < self.size), ids + firsts, -1)
        self._index = ids.reshape(-1)

    def _reduce(self, rows: Tensor, reduce: GroupReduction, correction: int) -> Tensor:
        return ts.scatter(rows, self._index, self._batches * self.size, reduce=reduce, correction=correction)

    def _extremes(self, rows: Tensor, reduce: GroupReduction) -> tuple[Tensor, Tensor]:
        return ts.scatter(rows, self._index, self._batches * self.size, reduce=reduce, return_positions=True)

    def _gather(self, rows: Tensor) -> Tensor:
        return ts.gather(rows, self._index)


class ByPointers(Groups):
    """The last axis of `indptr` is the grouped one, and its others broadcast to the first axes of `like`.

    Pointers need not cover the axis, so each batch gets two more groups, for what lies before and after them.
    """

    def __init__(self, like: Tensor, indptr: Tensor, length: int | None = None) -> None:
        if not indptr.dim():
            raise ValueError("indptr must have pointers along its last axis, got shape ()")
        dim = _axis(indptr.dim() - 1, like)
        whole = indptr.expand(*like.shape[:dim], -1)
        batch_axes = [axis for axis in range(dim) if whole.stride(axis) and whole.shape[axis] != 1]
        super().__init__(like, dim, batch_axes)
        self.size, self.length = max(indptr.shape[-1] - 1, 0), like.shape[dim] if length is None else length
        shared = math.prod([whole.shape[axis] for axis in range(dim) if axis not in batch_axes])
        columns = whole.permute(self._order[: dim + 1]).reshape(self._batches, indptr.shape[-1], shared)
        pointers = columns[:, :, 0] if columns.numel() else columns.new_zeros(self._batches, self.size + 1)
        firsts = torch.arange(self._batches + 1, device=indptr.device) * self.length
        self._indptr = torch.cat(
            [torch.cat([firsts[:-1, None], pointers + firsts[:-1, None]], 1).view(-1), firsts[-1:]]
        )

    def _reduce(self, rows: Tensor, reduce: GroupReduction, correction: int) -> Tensor:
        return ts.segment_reduce(rows, self._indptr, reduce=reduce, correction=correction)

    def _extremes(self, rows: Tensor, reduce: GroupReduction) -> tuple[Tensor, Tensor]:
        return ts.segment_reduce(rows, self._indptr, reduce=reduce, return_positions=True)

    def _gather(self, rows: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(rows.reshape(self._batches, self.size, self._width), (0, 0, 1, 1))
        return ts.segment_gather(padded.flatten(0, 1), self._indptr, self._batches * self.length)

    def _of_groups(self, rows: Tensor, *, is_one_column: bool = False) -> Tensor:
        own = rows.reshape(self._batches, self.size + 2, rows.shape[1])[:, 1:-1]
        return super()._of_groups(own.flatten(0, 1), is_one_column=is_one_column)


def group_count(index: Tensor) -> int:
    return int(index.max()) + 1 if index.numel() else 0


def _axis(dim: int, tensor: Tensor) -> int:
    if not -tensor.dim() <= dim < tensor.dim():
        raise IndexError(f"the grouped axis must be one of the {tensor.dim()} of src, got {dim}")
    return dim % tensor.dim()
