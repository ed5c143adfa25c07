"""Read and write safetensors files: a header's length, the header in JSON, and the bytes of named arrays end to end.

The safetensors library is not used, because it panics, aborts or hangs when memory runs out. Here every large
allocation is NumPy's, which raises `MemoryError`, and a write copies nothing.
"""

import io
import json
import math
import os
from collections.abc import Mapping
from typing import BinaryIO, NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.limits import check_fits

FilePath = str | os.PathLike[str]

# NumPy's types, by their names in a safetensors header.
TYPES = {
    "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}": dtype
    for dtype in map(np.dtype, "? u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8 c8 c16".split())  # noqa: SIM905
}
TYPE_NAMES = {dtype: name for name, dtype in TYPES.items()}

LENGTH_BYTES = 8


class Entry(NamedTuple):
    """One array's description in a header."""

    type_name: str
    shape: tuple[int, ...]
    nbytes: int
    start: int = 0  # in the file, once the header has been read


class Header(NamedTuple):
    """A file's text metadata, and its arrays' descriptions in file order."""

    metadata: dict[str, str]
    entries: dict[str, Entry]

    def check_fits(self, path: FilePath) -> None:
        """Refuse to read all the arrays if they cannot fit in memory."""
        check_fits(sum(entry.nbytes for entry in self.entries.values()), os.fspath(path))

    def encode(self, least_bytes: int = 0) -> bytes:
        """The bytes before the first array, padded to `least_bytes` and so that the array is aligned."""
        fields: dict[str, object] = {"__metadata__": self.metadata}
        end = 0
        for name, entry in self.entries.items():
            start, end = end, end + entry.nbytes
            fields[name] = {"dtype": entry.type_name, "shape": entry.shape, "data_offsets": [start, end]}
        text = json.dumps(fields, separators=(",", ":")).encode().ljust(least_bytes - LENGTH_BYTES)
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(LENGTH_BYTES, "little") + text


def write_arrays(stream: BinaryIO, metadata: dict[str, str], arrays: Mapping[str, Array]) -> None:
    """Write a whole file of contiguous arrays."""
    ordered = sorted(arrays.items(), key=lambda named: -named[1].itemsize)  # In this order, each is aligned.
    entries = {name: Entry(TYPE_NAMES[array.dtype], array.shape, array.nbytes) for name, array in ordered}
    stream.write(Header(metadata, entries).encode())
    for _, array in ordered:
        stream.write(array.data)


def read_header(stream: io.BufferedReader) -> Header:
    """Read the header, and check that it accounts for every byte of the file, so no array can claim more."""
    size, length = os.fstat(stream.fileno()).st_size, int.from_bytes(stream.read(LENGTH_BYTES), "little")
    first = end = LENGTH_BYTES + length
    if first > size:
        raise ValueError("it ends inside its header")
    fields = dict(json.loads(stream.read(length).decode()))
    metadata, entries = dict(fields.pop("__metadata__", {})), {}
    if not all(isinstance(text, str) for text in metadata.values()):
        raise ValueError("its metadata must be text")
    for name, field in sorted(fields.items(), key=lambda named: named[1]["data_offsets"]):
        (start, stop), shape = field["data_offsets"], tuple(field["shape"])
        if not all(type(number) is int and number >= 0 for number in (start, stop, *shape)) or first + start != end:
            raise ValueError(f"the array {name!r} has no valid place or shape")
        entries[name], end = Entry(str(field["dtype"]), shape, stop - start, end), first + max(start, stop)
    if end != size:
        raise ValueError(f"it has {size:,} bytes, and its header accounts for {end:,}")
    return Header(metadata, entries)


def read_array(stream: io.BufferedReader, entry: Entry, dtype: np.dtype[np.generic]) -> Array:
    """Read one array into newly allocated memory."""
    if math.prod(entry.shape) * dtype.itemsize != entry.nbytes:
        raise ValueError(f"an array of {entry.nbytes:,} bytes cannot be {dtype} of shape {entry.shape}")
    array = np.empty(entry.shape, dtype)
    stream.seek(entry.start)
    if stream.readinto(array.data) != entry.nbytes:
        raise ValueError("it was cut while it was being read")
    return array
