"""The numbers, strings, arrays and matrices in DGL's own files. Each size is checked before it is used."""

import io
import math
import os
import struct
from typing import NamedTuple

import numpy as np

from tilesparse.dgl.files.tensor_record import Arrays

ARRAY_MARK, COO_MARK, CSR_MARK = 0xDD5E40F096B4A13F, 0xDD61FFD305DFF127, 0xDD6CD31205DFF127

NUMBER = struct.Struct("<Q")
# Its mark, a reserved number, the kind and number of its device, its axes, and its type as DLPack's kind, bits, lanes.
ARRAY_HEAD = struct.Struct("<QQiiiBBH")
# By DLPack's kind and bits: PyTorch's name for the type, and the type in which `tensor_record` takes its numbers.
ARRAY_TYPES = {
    (kind, bits): (f"{name}{bits}", np.dtype(f"{name}{bits}"))
    for kind, name, sizes in (
        (0, "int", (8, 16, 32, 64)),
        (1, "uint", (8, 16, 32, 64)),
        (2, "float", (16, 32, 64)),
        (5, "complex", (64, 128)),
    )
    for bits in sizes
} | {(4, 16): ("bfloat16", np.dtype("int16"))}
_MOST_AXES = 32  # NumPy 1.26 takes no more.


class Entries(NamedTuple):
    """A matrix, with its entries in the order of their ids. All lie within its shape."""

    shape: tuple[int, int]
    rows: np.ndarray
    cols: np.ndarray

    def equals(self, other: "Entries") -> bool:
        return self.shape == other.shape and np.array_equal((self.rows, self.cols), (other.rows, other.cols))

    def transposed(self) -> "Entries":
        return Entries((self.shape[1], self.shape[0]), self.cols, self.rows)


class Reader:
    """Reads one part of a file at a time, and never beyond that part's end."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.size = stream, os.fstat(stream.fileno()).st_size
        self.enter(0, self.size)

    def enter(self, start: int, end: int) -> None:
        """Go to the part between these bytes."""
        if not 0 <= start <= end <= self.size:
            raise ValueError(f"it has {self.size:,} bytes, and claims a part from byte {start:,} to {end:,}")
        self._stream.seek(start)
        self.position, self._end = start, end

    def finish(self) -> None:
        """The part must have been read to its end."""
        if self.position != self._end:
            raise ValueError(f"a part ends at byte {self.position:,}, and should end at {self._end:,}")

    def take(self, nbytes: int) -> bytes:
        self._advance(nbytes)
        return self._stream.read(nbytes)

    def number(self) -> int:
        return NUMBER.unpack(self.take(NUMBER.size))[0]

    def expect(self, mark: int, what: str) -> None:
        if self.number() != mark:
            raise ValueError(f"{what} should be at byte {self.position - NUMBER.size:,}")

    def count(self) -> int:
        """The length of a list, whose items each take at least the bytes of a number."""
        count = self.number()
        if count * NUMBER.size > self._end - self.position:
            raise ValueError(f"a list of {count:,} items at byte {self.position:,} does not fit")
        return count

    def numbers(self) -> np.ndarray:
        return self._fill((self.count(),), np.dtype("int64"))

    def text(self) -> str:
        return self.take(self.number()).decode()

    def texts(self) -> list[str]:
        return [self.text() for _ in range(self.count())]

    def array(self) -> tuple[str, np.ndarray]:
        """PyTorch's name for its type, and its numbers."""
        start = self.position
        mark, _, _, _, axes, kind, bits, lanes = ARRAY_HEAD.unpack(self.take(ARRAY_HEAD.size))
        if mark != ARRAY_MARK or not 0 <= axes <= _MOST_AXES:
            raise ValueError(f"an array of at most {_MOST_AXES} axes should be at byte {start:,}")
        if lanes != 1 or (kind, bits) not in ARRAY_TYPES:
            raise ValueError(f"the array at byte {start:,} has an unknown type, of kind {kind} and {bits} bits")
        name, dtype = ARRAY_TYPES[kind, bits]
        *shape, nbytes = struct.unpack(f"<{axes + 1}Q", self.take((axes + 1) * NUMBER.size))
        if nbytes != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"the array at byte {start:,} claims {nbytes:,} bytes, which its shape does not give")
        return name, self._fill(tuple(shape), dtype)

    def named_arrays(self, arrays: Arrays) -> list[tuple[str, str]]:
        """Append them to `arrays`, and describe them as `record_tensors` does."""
        types: dict[str, str] = {}
        for _ in range(self.count()):
            if (name := self.text()) in types:
                raise ValueError(f"two tensors have the name {name!r:.60}")
            types[name], array = self.array()
            arrays.append(array)
        return list(types.items())

    def ids(self, below: int | None = None) -> np.ndarray:
        name, ids = self.array()
        if name not in ("int32", "int64") or ids.ndim != 1:
            raise ValueError(f"ids must be a vector of int32 or int64, got {ids.ndim} axes of {name}")
        if below is not None:
            _check_below(ids, below)
        return ids

    def coo(self) -> Entries:
        self.expect(COO_MARK, "a matrix of coordinates")
        cols, rows = self.number(), self.number()
        entries = _in_order(Entries((rows, cols), self.ids(rows), self.ids(cols)), self.ids())
        self.take(2)  # Whether the rows and the columns are sorted.
        return entries

    def csr(self) -> Entries:
        self.expect(CSR_MARK, "a matrix of compressed rows")
        cols, rows = self.number(), self.number()
        entries = from_compressed((rows, cols), self.ids(), self.ids(), self.ids())
        self.take(1)  # Whether each row is sorted.
        return entries

    def _advance(self, nbytes: int) -> None:
        if nbytes > self._end - self.position:
            raise ValueError(f"{nbytes:,} bytes at byte {self.position:,} do not fit")
        self.position += nbytes

    def _fill(self, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> np.ndarray:
        nbytes = math.prod(shape) * dtype.itemsize
        self._advance(nbytes)
        array = np.empty(shape, dtype)
        if nbytes and self._stream.readinto(array.reshape(-1).data) != nbytes:
            raise ValueError("it became shorter while it was read")
        return array


def from_compressed(shape: tuple[int, int], pointers: np.ndarray, cols: np.ndarray, ids: np.ndarray) -> Entries:
    """From compressed rows, with each entry's id."""
    is_complete = len(pointers) == shape[0] + 1 and pointers[0] == 0 and pointers[-1] == len(cols)
    if not is_complete or (pointers[1:] < pointers[:-1]).any():
        raise ValueError(f"the pointers of {shape[0]:,} rows must rise from 0 to {len(cols):,}, the number of entries")
    _check_below(cols, shape[1])
    rows = np.repeat(np.arange(shape[0], dtype=cols.dtype), pointers[1:] - pointers[:-1])
    return _in_order(Entries(shape, rows, cols), ids)


def _in_order(entries: Entries, ids: np.ndarray) -> Entries:
    """Entries without ids are in order already."""
    count = len(entries.rows)
    if len(entries.cols) != count or len(ids) not in (0, count):
        raise ValueError("a matrix needs equally many rows, columns and ids of entries")
    if not len(ids):
        return entries
    _check_below(ids, count)
    order = np.full(count, -1)
    order[ids] = np.arange(count)
    if order.min() < 0:
        raise ValueError("two edges have the same id")
    return Entries(entries.shape, entries.rows[order], entries.cols[order])


def _check_below(ids: np.ndarray, limit: int) -> None:
    if len(ids) and not 0 <= int(ids.min()) <= int(ids.max()) < limit:
        raise ValueError(f"ids must not be negative and must be below {limit:,}, got {ids.min()} to {ids.max()}")
