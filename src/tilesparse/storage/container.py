"""The container of the library's files: safetensors with a JSON description, a format, a version and a checksum."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tilesparse.formats.csr import Array
from tilesparse.runtime.limits import TooLargeError
from tilesparse.storage.array_file import LENGTH_BYTES, TYPES, FilePath, Header, read_array, read_header, write_arrays
from tilesparse.storage.atomic import atomic_write
from tilesparse.storage.causes import cause_of

Description = dict[str, Any]  # as JSON holds it
Record = tuple[Description, dict[str, Array]]

HEADER_BYTES = 4096  # The header of any file that this release writes is well within this.


def is_container(path: FilePath, header_bytes: int = HEADER_BYTES) -> bool:
    """Whether a file, even a truncated one, begins like a container. No text has a small 64-bit number and a brace."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb", buffering=0) as stream:
        head = stream.read(LENGTH_BYTES + 1)
    return head[LENGTH_BYTES:] == b"{" and int.from_bytes(head[:LENGTH_BYTES], "little") < header_bytes


class Format(NamedTuple):
    """One kind of file. Messages call it by its `noun`."""

    noun: str
    version: int
    tag: str = ""  # its name in a header, if that is not the noun

    @property
    def name(self) -> str:
        return f"tilesparse-{self.tag or self.noun}"

    def metadata(self, description: object, arrays: Mapping[str, Array]) -> dict[str, str]:
        """The header's metadata for a file of this description and these arrays."""
        text = json.dumps(description)
        return {"format": self.name, "version": str(self.version), "description": text, "sha256": digest(text, arrays)}

    def write(self, path: FilePath, description: Description, arrays: dict[str, Array]) -> str:
        """Write the file atomically, and return its checksum."""
        metadata = self.metadata(description, arrays)
        with atomic_write(path) as stream:
            write_arrays(stream, metadata, arrays)
        return metadata["sha256"]

    def read(self, path: FilePath) -> tuple[Record, str]:
        """The description and the arrays, exactly as they were written, and their checksum."""
        with self.opening(path) as (stream, header):
            self.check_kind(path, header.metadata)
            header.check_fits(path)
            with reading(path):
                arrays = {
                    name: read_array(stream, entry, TYPES[entry.type_name]) for name, entry in header.entries.items()
                }
        return (self.description(path, header, arrays), arrays), header.metadata["sha256"]

    @contextmanager
    def opening(self, path: FilePath, header_bytes: int = HEADER_BYTES) -> Iterator[tuple[io.BufferedReader, Header]]:
        """Yield the open file and its header. The caller must still check the format, with `check_kind`."""
        if not is_container(path, header_bytes):
            if not Path(path).is_fifo():  # Opening a pipe would wait for its other end.
                Path(path).open("rb").close()  # A missing or unreadable file gets the usual error.
            raise ValueError(f"{path} is not a tilesparse {self.noun}, or its start is damaged")
        with Path(path).open("rb", buffering=HEADER_BYTES) as stream:
            assert isinstance(stream, io.BufferedReader)
            with reading(path):
                header = read_header(stream)
            yield stream, header

    def description(
        self, path: FilePath, header: Header, arrays: Mapping[str, Array], type_names: Mapping[str, str] | None = None
    ) -> Any:
        """Verify the checksum of the description and the arrays, and return the parsed description."""
        text = header.metadata.get("description", "")
        if header.metadata.get("sha256") != digest(text, arrays, type_names):
            raise ValueError(f"{path} is damaged or was altered: its checksum does not match")
        with _explaining(path, f"does not hold a valid {self.noun}: its description is not JSON"):
            return json.loads(text)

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

    def interpreting(self, path: FilePath, *faults: type[Exception]) -> AbstractContextManager[None]:
        """Turn the block's errors about a record, and any of `faults`, into a `ValueError` that names the file."""
        return _explaining(path, f"does not hold a valid {self.noun}", *faults)


def reading(path: FilePath) -> AbstractContextManager[None]:
    """Report the block's errors as damage to the file. It is for reading bytes whose checksum is not yet verified."""
    return _explaining(path, "is cut short or damaged")


@contextmanager
def _explaining(path: FilePath, verdict: str, *faults: type[Exception]) -> Iterator[None]:
    faults += OverflowError, RecursionError, TypeError, ValueError
    try:
        yield
    except TooLargeError as error:  # The file may be valid, and open on a machine with more memory.
        raise TooLargeError(f"{path}: {error}") from None
    except KeyError as error:
        raise ValueError(f"{path} {verdict}: it lacks {cause_of(error)}") from None
    except faults as error:
        raise ValueError(f"{path} {verdict}: {cause_of(error)}") from None


def digest(description: str, arrays: Mapping[str, Array], type_names: Mapping[str, str] | None = None) -> str:
    """The checksum of a description, and of each array's name, shape, bytes and type, by default as NumPy names it."""
    checksum = hashlib.sha256(description.encode(errors="surrogatepass"))
    for name, array in sorted(arrays.items()):
        type_name = array.dtype.name if type_names is None else type_names[name]
        checksum.update(f"\n{name} {type_name} {list(array.shape)}\n".encode(errors="surrogatepass"))
        checksum.update(array.data)
    return checksum.hexdigest()
