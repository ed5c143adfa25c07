"""Operations on vectors of ids, built from a framework's own operators. Only sizes are ever read on the host.

Ids are int64 here. They may be stored narrower, and `take` widens them. No framework operator is given an empty vector,
because MindSpore's kernels refuse one.
"""

from functools import cached_property

import numpy as np

from tilesparse.backends.contract import Backend
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import Framework

_PLACE_BITS = 32  # A key and its index share one int64, which makes any sort stable.


class VectorOps(Backend):
    """The vector operations for one framework and device."""

    def __init__(self, framework: Framework, device: str) -> None:
        super().__init__(framework, device)
        self.ops, self.where = framework.ops, framework.xp.where

    @cached_property
    def _like(self) -> Tensor:
        return self.framework.ones((1,), "int64", self.device)

    def upload(self, array: Array) -> Tensor:
        """Copy a host array to the device."""
        return upload(self.framework, self.device, np.asarray(array))

    def int64(self, array: Tensor) -> Tensor:
        return self.framework.cast(array, "int64")

    def zeros(self, count: int) -> Tensor:
        return self.ops.zeros((count,), self._like)

    def arange(self, count: int) -> Tensor:
        return self.ops.arange(count, self._like) if count else self.zeros(0)

    def slice(self, array: Tensor, first: int, end: int | None = None) -> Tensor:
        """A range of a vector, by default to its end."""
        end = array.shape[0] if end is None else end
        return self.ops.rows(array, first, end) if end > first else self.ops.zeros((0,), array)

    def concatenate(self, arrays: list[Tensor]) -> Tensor:
        filled = [array for array in arrays if array.shape[0]]
        return self.ops.concatenate(filled, 0) if filled else arrays[0]

    def gather(self, array: Tensor, ids: Tensor) -> Tensor:
        """`array[ids]`, in its own type."""
        return self.ops.gather(array, ids) if ids.shape[0] else self.ops.zeros((0,), array)

    def take(self, array: Tensor | None, ids: Tensor) -> Tensor:
        """`array[ids]` as int64, where None stands for the identity."""
        return self.int64(ids if array is None else self.gather(array, ids))

    def add_at(self, total: Tensor, ids: Tensor, terms: Tensor) -> Tensor:
        """Scatter-add: `total` with `terms[k]` added at `ids[k]`."""
        kind = self.ops.ROW_IDS if total.shape[0] < 2**31 else "int64"
        return self.ops.index_add(total, self.framework.cast(ids, kind), terms)

    def item(self, array: Tensor, at: int = -1) -> int:
        """Read one integer, such as a size, back to the host."""
        at %= array.shape[0]
        return int(self.ops.rows(array, at, at + 1).item())

    def pointers(self, lengths: Tensor) -> Tensor:
        """The prefix sum of lengths or of flags, starting at 0."""
        return (
            self.concatenate([self.zeros(1), self.ops.cumsum(self.int64(lengths))])
            if lengths.shape[0]
            else self.zeros(1)
        )

    def lengths(self, indptr: Tensor) -> Tensor:
        return (
            self.slice(indptr, 1) - self.slice(indptr, 0, indptr.shape[0] - 1) if indptr.shape[0] > 1 else self.zeros(0)
        )

    def searchsorted(self, ordered: Tensor, items: Tensor, *, right: bool = False) -> Tensor:
        """How many of `ordered` are below each item, or with `right` not above it."""
        return (
            self.ops.searchsorted(ordered, items if right else items - 1)
            if ordered.shape[0] and items.shape[0]
            else self.zeros(items.shape[0])
        )

    def expand(self, indptr: Tensor) -> tuple[Tensor, Tensor]:
        """For each position of `indptr`'s groups: its group, and its index within that group."""
        positions = self.arange(self.item(indptr))
        groups = self.searchsorted(self.slice(indptr, 1), positions, right=True)
        return groups, positions - self.gather(indptr, groups) if positions.shape[0] else positions

    def nonzero(self, flags: Tensor) -> Tensor:
        """Where the flags are set."""
        sums = self.pointers(flags)
        return self.searchsorted(self.slice(sums, 1), self.arange(self.item(sums)), right=True)

    def first_nonzero(self, flags: Tensor) -> int | None:
        """The index of the first set flag, or None. It serves error messages."""
        found = self.nonzero(flags)
        return self.item(found, 0) if found.shape[0] else None

    def argsort(self, keys: Tensor) -> Tensor:
        """A stable argsort of keys in [0, 2**31)."""
        count = keys.shape[0]
        if count > 2**_PLACE_BITS:
            raise ValueError(f"a device sorts at most {2**_PLACE_BITS:,} entries, got {count:,}")
        if not count:
            return self.zeros(0)
        return self.ops.low_bits(self.ops.sort(self.int64(keys) * 2**_PLACE_BITS + self.arange(count)), _PLACE_BITS)

    def lexsort(self, major: Tensor, minor: Tensor) -> Tensor:
        """A stable argsort by `major`, with ties broken by `minor`."""
        inner = self.argsort(minor)
        return self.gather(inner, self.argsort(self.gather(major, inner)))

    def first_occurrence(self, ids: Tensor) -> Tensor:
        """For each id, the index of its first occurrence."""
        order = self.argsort(ids)
        return self.gather(order, self.searchsorted(self.gather(ids, order), ids))
