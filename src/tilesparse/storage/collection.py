"""A file of many items, each a description and some arrays, with random access and a checksum for each item.

The header has two arrays, however many the items are. `records` holds a record for each item, and then one for each
distinct schema: a description, with the types and numbers of axes of the arrays. `index` says where each record starts.
docs/saved-graphs.md has the layout.
"""

import hashlib
import io
import json
import math
import os
import struct
from array import array as growing_array
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, BinaryIO, Generic, NamedTuple, TypeVar

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.limits import check_fits
from tilesparse.storage.array_file import TYPE_NAMES, TYPES, Entry, FilePath, Header
from tilesparse.storage.atomic import atomic_write
from tilesparse.storage.container import Format, reading

T = TypeVar("T")
Item = tuple[Hashable, list[Array]]  # The description is written as JSON.

_HEADER_BYTES = 512  # The header is written last, into this much room.
_CHECKSUM_BYTES = 16
_SMALL_BYTES = 32 << 10  # Below this, copying an item's arrays together is quicker than writing each.
_NUMBER, _BOUNDS = struct.Struct("<Q"), struct.Struct("<2Q")


def write_collection(path: FilePath, kind: Format, items: Iterable[Item]) -> None:
    """Write the file atomically, with only one item in memory at a time."""
    schemas: dict[Hashable, int] = {}
    with atomic_write(path) as stream:
        stream.seek(_HEADER_BYTES)
        index = growing_array("Q", [0])
        for description, arrays in items:
            kinds, lengths, nbytes = [], [0], 0
            for array in arrays:
                kinds.append((TYPE_NAMES[array.dtype], array.ndim))
                lengths += array.shape
                nbytes += array.nbytes
            lengths[0] = schemas.setdefault((description, tuple(kinds)), len(schemas))
            head = growing_array("Q", lengths).tobytes()
            if nbytes < _SMALL_BYTES:
                _write_record(stream, index, b"".join([head, *map(np.ndarray.tobytes, arrays)]), ())
            else:
                _write_record(stream, index, head, arrays)
        count = len(index) - 1
        for each in schemas:
            _write_record(stream, index, json.dumps(each, separators=(",", ":")).encode(), ())
        stream.write(index)
        stream.seek(0)
        header = Header(kind.metadata({"items": count}, {}), _entries(index[-1], len(index) - 1))
        stream.write(header.encode(_HEADER_BYTES))


def _write_record(stream: BinaryIO, index: "growing_array[int]", head: bytes, arrays: Sequence[Array]) -> None:
    """Append a record. Its checksum covers its number too, so a damaged index cannot pass off another valid record."""
    checksum, end = hashlib.sha256(_NUMBER.pack(len(index) - 1) + head), index[-1] + stream.write(head)
    for array in map(np.ascontiguousarray, arrays):
        checksum.update(data := array.data)
        end += stream.write(data)
    index.append(end + stream.write(checksum.digest()[:_CHECKSUM_BYTES]))


def _entries(nbytes: int, records: int) -> dict[str, Entry]:
    return {
        "records": Entry("U8", (nbytes,), nbytes, _HEADER_BYTES),
        "index": Entry("U8", (records + 1, _NUMBER.size), (records + 1) * _NUMBER.size, _HEADER_BYTES + nbytes),
    }


class _Schema(NamedTuple, Generic[T]):
    description: T
    arrays: list[tuple[np.dtype[np.generic], slice]]  # each one's type, and its shape's place among the lengths
    lengths: struct.Struct


class Collection(Generic[T]):
    """The items of an open file. `parse` is given each distinct description once, when an item first needs it."""

    def __init__(
        self, path: FilePath, kind: Format, stream: io.BufferedReader, header: Header, parse: Callable[[Any], T]
    ) -> None:
        kind.check_kind(path, header.metadata)
        description = kind.description(path, header, {})
        with reading(path):
            self.count: int = description["items"]
            self._nbytes, index = header.entries["records"].nbytes, header.entries["index"]
            self._records, self._index_start = index.nbytes // _NUMBER.size - 1, index.start
            if header.entries != _entries(self._nbytes, self._records):
                raise ValueError("its arrays are not records and their index")
            if type(self.count) is not int or not 0 <= self.count <= self._records:
                raise ValueError(f"it claims {self.count!r} items in {self._records:,} records")
        self._stream, self._parse = stream, parse
        self._schemas: dict[int, _Schema[T]] = {}

    def read(self, number: int) -> tuple[T, list[Array]]:
        """Read one item into new arrays. Any damage raises a `ValueError`, to which the caller adds context."""
        stream, left = self._stream, self._seek(number)
        head = stream.read(_NUMBER.size)
        (schema_number,) = _NUMBER.unpack(head)
        if schema_number not in self._schemas:
            self._schemas[schema_number] = self._read_schema(self.count + schema_number)
            self._seek(number, _NUMBER.size)
        schema = self._schemas[schema_number]
        if (left := left - _NUMBER.size - schema.lengths.size) < 0:
            raise _damaged(number, "it is too short for its shapes")
        head += stream.read(schema.lengths.size)
        lengths, checksum = schema.lengths.unpack_from(head, _NUMBER.size), hashlib.sha256(_NUMBER.pack(number) + head)
        arrays = []
        for dtype, axes in schema.arrays:
            if (left := left - math.prod(lengths[axes]) * dtype.itemsize) < 0:
                raise _damaged(number, "its arrays claim more bytes than it has")
            arrays.append(array := np.empty(lengths[axes], dtype))
            stream.readinto(data := array.data)
            checksum.update(data)
        if left or stream.read(_CHECKSUM_BYTES) != checksum.digest()[:_CHECKSUM_BYTES]:
            raise _damaged(number, "its checksum does not match")
        return schema.description, arrays

    def _read_schema(self, number: int) -> _Schema[T]:
        text = self._stream.read(self._seek(number))
        if self._stream.read(_CHECKSUM_BYTES) != hashlib.sha256(_NUMBER.pack(number) + text).digest()[:_CHECKSUM_BYTES]:
            raise _damaged(number, "its checksum does not match")
        (description, kinds), arrays, end = json.loads(text), [], 0
        for type_name, axes in kinds:
            if type(axes) is not int or not 0 <= axes <= 64:  # NumPy's limit
                raise ValueError(f"an array cannot have {axes!r} axes")
            arrays.append((TYPES[type_name], slice(end, end := end + axes)))
        return _Schema(self._parse(description), arrays, struct.Struct(f"<{end}Q"))

    def _seek(self, number: int, skipped: int = 0) -> int:
        """Seek to a record, `skipped` bytes in, and return its length without the checksum."""
        if number >= self._records:
            raise ValueError(f"it is damaged: there is no record {number:,}")
        # `pread` bypasses the stream's buffer, which keeps the records that it holds.
        bounds = os.pread(self._stream.fileno(), _BOUNDS.size, self._index_start + number * _NUMBER.size)
        start, end = _BOUNDS.unpack(bounds)
        if not start + _CHECKSUM_BYTES <= end <= self._nbytes:
            raise _damaged(number, "the index gives it no valid place")
        check_fits(end - start, "one of its records")
        self._stream.seek(_HEADER_BYTES + start + skipped)
        return int(end - start - _CHECKSUM_BYTES)


def _damaged(number: int, cause: str) -> ValueError:
    return ValueError(f"record {number:,} is damaged or was altered: {cause}")
