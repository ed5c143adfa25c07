"""Our own files: named arrays and a JSON description in safetensors, with a format, a version and a checksum."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import safetensors

from tilesparse.formats.csr import Array
from tilesparse.runtime.limits import check_fits
from tilesparse.storage.atomic import atomic_write
from tilesparse.storage.causes import cause_of

Record = tuple[dict[str, Any], dict[str, Array]]
FilePath = str | os.PathLike[str]

HEADER_BYTES = 4096  # The safetensors header of any of them is well within this.


def is_container(path: FilePath) -> bool:
    """Whether the file begins like one, whole or not. No text starts with a small 64-bit number and a brace."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        head = stream.read(9)
    return head[8:] == b"{" and int.from_bytes(head[:8], "little") < HEADER_BYTES


class Format(NamedTuple):
    """One kind of file. Messages call it by its `noun`."""

    noun: str
    version: int

    @property
    def name(self) -> str:
        return f"tilesparse-{self.noun}"

    def write(self, path: FilePath, description: dict[str, Any], arrays: dict[str, Array]) -> str:
        """Write the file, whole or not at all, and give its checksum."""
        text = json.dumps(description)
        checksum = _checksum(text, arrays)
        metadata = {"format": self.name, "version": str(self.version), "description": text, "sha256": checksum}
        with atomic_write(path) as stream:
            _write_safetensors(stream, arrays, metadata)
        return checksum

    def read(self, path: FilePath) -> tuple[Record, str]:
        """The description and the arrays, exactly as they were written, and their checksum."""
        Path(path).open("rb").close()  # A missing or unreadable file gets the usual error.
        if not is_container(path):
            raise ValueError(f"{path} is not a tilesparse {self.noun}, or its start is damaged")
        check_fits(Path(path).stat().st_size, os.fspath(path))
        try:
            with safetensors.safe_open(os.fspath(path), "numpy") as stored:
                metadata = stored.metadata() or {}
                self.check_kind(path, metadata)
                arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, AttributeError, TypeError) as error:  # Two are for types NumPy lacks.
            raise ValueError(f"{path} is cut short or damaged: {cause_of(error)}") from None
        text = metadata.get("description", "")
        if metadata.get("sha256") != _checksum(text, arrays):
            raise ValueError(f"{path} is damaged or was altered: its checksum does not match")
        try:
            return (json.loads(text), arrays), metadata["sha256"]
        except (RecursionError, ValueError) as error:
            raise ValueError(
                f"{path} does not hold a valid {self.noun}: its description is not JSON: {error}"
            ) from None

    def check_kind(self, path: FilePath, metadata: dict[str, Any]) -> None:
        """Refuse another format, or another version of this one."""
        if self.noun == "plan" and metadata.get("format") == "tilesparse-part":
            raise ValueError(f"{path} is one rank's part of a partition, which tilesparse.distributed.load opens")
        if metadata.get("format") != self.name:
            raise ValueError(f"{path} is not a tilesparse {self.noun}, or its header is damaged")
        if str(metadata.get("version")) != str(self.version):
            raise ValueError(
                f"{path} has {self.noun} format version {metadata.get('version')!r:.60}, "
                f"and this release reads {self.version}; upgrade tilesparse"
            )

    @contextmanager
    def interpreting(self, path: FilePath) -> Iterator[None]:
        """Whatever the block finds wrong with a record becomes one error that names its file."""
        try:
            yield
        except KeyError as error:
            raise ValueError(f"{path} does not hold a valid {self.noun}: it lacks {error}") from None
        except (OverflowError, RecursionError, TypeError, ValueError) as error:
            raise ValueError(f"{path} does not hold a valid {self.noun}: {cause_of(error)}") from None


def _write_safetensors(stream: BinaryIO, arrays: dict[str, Array], metadata: dict[str, str]) -> None:
    """From where the arrays lie. The library's writer copies them twice, and aborts the process if it cannot."""
    header: dict[str, Any] = {"__metadata__": metadata}
    names, end = sorted(arrays, key=lambda name: -arrays[name].itemsize), 0  # In this order, each is aligned.
    for name in names:
        array, start, end = arrays[name], end, end + arrays[name].nbytes
        dtype = "BOOL" if array.dtype.kind == "b" else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    stream.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        stream.write(arrays[name].data)


def _checksum(description: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"\n{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.data)
    return digest.hexdigest()
