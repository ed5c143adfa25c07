"""Vectors of ids in a framework's own operators. Only sizes are ever read on the host.

Ids are int64 here. They may be stored narrower, and `take` widens them. No operator meets an empty vector, which
MindSpore's kernels refuse.
"""

from typing import Any

import numpy as np

from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import Framework

_PLACE_BITS = 32  # A key and its place share one int64, so that any sort is a stable one.


class Vectors:
    """Those of one framework and device."""

    def __init__(self, framework: Framework, device: str) -> None:
        self.framework, self.device, self.steps, self.where = framework, device, framework.steps, framework.xp.where
        self._like = framework.ones((1,), "int64", device)

    def send(self, array: Any) -> Any:
        """Numbers from the host."""
        return upload(self.framework, self.device, np.asarray(array))

    def wide(self, array: Any) -> Any:
        return self.framework.cast(array, "int64")

    def zeros(self, count: int) -> Any:
        return self.steps.zeros((count,), self._like)

    def arange(self, count: int) -> Any:
        return self.steps.arange(count, self._like) if count else self.zeros(0)

    def part(self, array: Any, first: int, end: int | None = None) -> Any:
        """A range of a vector, by default to its end."""
        end = array.shape[0] if end is None else end
        return self.steps.rows(array, first, end) if end > first else self.steps.zeros((0,), array)

    def join(self, arrays: list[Any]) -> Any:
        filled = [array for array in arrays if array.shape[0]]
        return self.steps.join(filled, 0) if filled else arrays[0]

    def pick(self, array: Any, ids: Any) -> Any:
        """`array[ids]`, in its own type."""
        return self.steps.gather(array, ids) if ids.shape[0] else self.steps.zeros((0,), array)

    def take(self, array: Any, ids: Any) -> Any:
        """`array[ids]`, where None counts up from 0."""
        return self.wide(ids if array is None else self.pick(array, ids))

    def add_at(self, total: Any, ids: Any, terms: Any) -> Any:
        """`total` with each term added where its id says."""
        kind = self.steps.ROW_IDS if total.shape[0] < 2**31 else "int64"
        return self.steps.add_rows(total, self.framework.cast(ids, kind), terms)

    def size(self, array: Any, at: int = -1) -> int:
        """Read one number, which is a size."""
        at %= array.shape[0]
        return int(self.steps.rows(array, at, at + 1).item())

    def pointers(self, lengths: Any) -> Any:
        """The running sums of lengths or of flags, after a zero."""
        return self.join([self.zeros(1), self.steps.cumsum(self.wide(lengths))]) if lengths.shape[0] else self.zeros(1)

    def lengths(self, indptr: Any) -> Any:
        return (
            self.part(indptr, 1) - self.part(indptr, 0, indptr.shape[0] - 1) if indptr.shape[0] > 1 else self.zeros(0)
        )

    def search(self, ordered: Any, items: Any, *, right: bool = False) -> Any:
        """How many of `ordered` are below each item, or with `right` not above it."""
        return (
            self.steps.search(ordered, items if right else items - 1)
            if ordered.shape[0] and items.shape[0]
            else self.zeros(items.shape[0])
        )

    def expand(self, indptr: Any) -> tuple[Any, Any]:
        """For each position, its group and its place in that."""
        positions = self.arange(self.size(indptr))
        groups = self.search(self.part(indptr, 1), positions, right=True)
        return groups, positions - self.pick(indptr, groups) if positions.shape[0] else positions

    def places(self, flags: Any) -> Any:
        """Where the flags are set."""
        sums = self.pointers(flags)
        return self.search(self.part(sums, 1), self.arange(self.size(sums)), right=True)

    def first(self, flags: Any) -> int | None:
        """Where the first flag is set, for the message of an error."""
        found = self.places(flags)
        return self.size(found, 0) if found.shape[0] else None

    def order(self, keys: Any) -> Any:
        """The stable order of keys from 0 to below 2**31."""
        count = keys.shape[0]
        if count > 2**_PLACE_BITS:
            raise ValueError(f"a device sorts at most {2**_PLACE_BITS:,} entries, got {count:,}")
        if not count:
            return self.zeros(0)
        return self.steps.low_bits(self.steps.sort(self.wide(keys) * 2**_PLACE_BITS + self.arange(count)), _PLACE_BITS)

    def order_by(self, major: Any, minor: Any) -> Any:
        """The stable order by one key, and then by another."""
        inner = self.order(minor)
        return self.pick(inner, self.order(self.pick(major, inner)))

    def earliest(self, ids: Any) -> Any:
        """For each id, where it first comes."""
        order = self.order(ids)
        return self.pick(order, self.search(self.pick(ids, order), ids))
