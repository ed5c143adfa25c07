"""Where a matrix's entries are, on whichever devices and in whichever forms have been asked for so far.

A structure serves its transpose too. Nothing here takes a lock: two threads may derive the same form at once, and the
first to finish is kept.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.ops.device_cache import DeviceCache
from tilesparse.ops.executor import HOST, Executor
from tilesparse.runtime.limits import check_fits

Coordinates = tuple[Tensor, Tensor]  # rows and columns, in entry order
Indices = Compressed | Coordinates
Form = TypeVar("Form")


class DeviceIndices:
    """A structure's arrays on one executor. Each form is derived from what was `given` on first use."""

    def __init__(self, on: Executor, shape: tuple[int, int], given: Indices) -> None:
        self.on, self.shape, self.given = on, shape, given
        self.spgemm_caches: tuple[dict[str, object], ...] = {}, {}  # by whether it is transposed
        self._forms: dict[tuple[str, bool], object] = {("rows", False): given} if isinstance(given, Compressed) else {}

    def coordinates(self, transposed: bool) -> Coordinates:
        given = self.given
        if not isinstance(given, Compressed):
            row, col = given
        elif (entry_ids := given.entry_ids) is None:
            row, col = self.on.structure.expand_rows(given.csr), given.csr.indices
        else:  # as in a saved plan
            row, col = self._form(("coordinates", False), lambda: self._in_entry_order(given.csr, entry_ids))
        return (col, row) if transposed else (row, col)

    def columns(self, transposed: bool) -> Tensor:
        """The second of the `coordinates`, without making the first."""
        if isinstance(self.given, Compressed) and self.given.entry_ids is None and not transposed:
            return self.given.csr.indices
        return self.coordinates(transposed)[1]

    def coordinates_of(self, transposed: bool, entry_ids: Tensor, likely_rows: Tensor) -> Coordinates:
        """Those of some entries, in time that follows their number."""
        given, v = self.given, self.on.vectors
        if isinstance(given, Compressed) and given.entry_ids is None:
            row, col = self.on.structure.locate(given.csr, entry_ids, v.zeros(0) if transposed else likely_rows)
            return (col, row) if transposed else (row, col)
        row, col = self.coordinates(transposed)
        return v.take(row, entry_ids), v.take(col, entry_ids)

    def compressed(self, transposed: bool) -> Compressed:
        """Compressed rows. Within a row, entries keep their order."""
        return self._form(("rows", transposed), lambda: self._compress(transposed))

    def sorted_rows(self, transposed: bool) -> Compressed:
        """Compressed rows, each sorted by column and then by entry id."""
        return self._form(("sorted", transposed), lambda: self.on.structure.sort_columns(self.compressed(transposed)))

    def is_canonical(self, transposed: bool) -> bool:
        """Whether the compressed rows are sorted as they stand, and no two entries share a cell."""
        return self._form(
            ("canonical", transposed), lambda: self.on.structure.is_canonical(self.compressed(transposed).csr)
        )

    def has_duplicates(self) -> bool:
        """Whether two entries share a cell."""
        kernels = self.on.structure
        return self._form(
            ("duplicates", False),
            lambda: not (self.is_canonical(False) or kernels.is_canonical(self.sorted_rows(False).csr)),
        )

    def positions(self, transposed: bool) -> Tensor | None:
        """Each entry's place in the compressed rows, or None if that is its id."""
        v, (csr, entry_ids) = self.on.vectors, self.compressed(transposed)
        if entry_ids is None:
            return None
        return self._form(
            ("positions", transposed), lambda: v.add_at(v.zeros(csr.nnz), v.int64(entry_ids), v.arange(csr.nnz))
        )

    def copied_to(self, on: Executor) -> "DeviceIndices":
        return DeviceIndices(on, self.shape, _mapped(self.given, on.fetch))

    def _in_entry_order(self, csr: Csr, entry_ids: Tensor) -> Coordinates:
        v = self.on.vectors
        positions = v.argsort(entry_ids)
        return v.gather(self.on.structure.expand_rows(csr), positions), v.gather(csr.indices, positions)

    def _compress(self, transposed: bool) -> Compressed:
        (rows, cols), (row, col) = self.shape[::-1] if transposed else self.shape, self.coordinates(transposed)
        check_fits(48 * rows + 16 * row.shape[0], f"indexing the rows of a {rows:,} x {cols:,} matrix")
        return self.on.structure.compress(row, col, rows, cols)

    def _form(self, key: tuple[str, bool], make: Callable[[], Form]) -> Form:
        if key not in self._forms:
            with self.on.framework.outside_transforms():
                form = make()
            self.on.synchronize()
            self._forms.setdefault(key, form)
        return cast(Form, self._forms[key])


class Structure:
    """Valid int32 indices that nobody else can write to. They stay where they were given until needed elsewhere."""

    def __init__(self, shape: tuple[int, int], given: Indices, on: Executor = HOST) -> None:
        self.shape, self.nnz = shape, given.csr.nnz if isinstance(given, Compressed) else int(given[1].shape[0])
        self.cache = DeviceCache()  # its indices on each device, and its unplanned layouts and row schedules
        self.index_tensor: Tensor | None = None  # see `Constants.make_tensors`
        own = _mapped(given, on.framework.unwrapped)
        self._origin = self.cache.get(on, "indices", lambda: DeviceIndices(on, shape, own))
        on.synchronize()

    def indices(self, on: Executor) -> DeviceIndices:
        """On one of `index_executor`'s executors."""
        return self.cache.get(on, "indices", lambda: self._origin.copied_to(on))

    def coordinates(self, transposed: bool) -> tuple[Array, Array]:
        """Rows and columns in entry order, on the host."""
        return cast("tuple[Array, Array]", self.indices(HOST).coordinates(transposed))

    def compressed(self, transposed: bool) -> Compressed:
        """Compressed rows, on the host."""
        return self.indices(HOST).compressed(transposed)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self.shape, *self.coordinates(False))


def _mapped(given: Indices, change: Callable[[Tensor], Tensor]) -> Indices:
    if not isinstance(given, Compressed):
        return change(given[0]), change(given[1])
    (indptr, indices, cols), entry_ids = given.csr, None if given.entry_ids is None else change(given.entry_ids)
    return Compressed.of(change(indptr), change(indices), cols, entry_ids)


def _unpickle(shape: tuple[int, int], row: Array, col: Array) -> Structure:
    return Structure(shape, (np.array(row), np.array(col)))  # A pickle's buffers may be the caller's to write.


def check_per_entry(array: Tensor, name: str, nnz: int) -> None:
    """The argument is a vector with a number for each entry. Operators ask again, since a tensor can be resized."""
    if tuple(array.shape) != (nnz,):
        raise ValueError(f"{name} must have shape ({nnz},), one for each entry, got {tuple(array.shape)}")
