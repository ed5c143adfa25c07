"""Open a path through any compression and archive, as a stream. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, cast

from tilesparse.io.faults import blaming, quote, trusting_no_parser
from tilesparse.io.options import Options
from tilesparse.io.text.lines import Text
from tilesparse.runtime.progress import metered

_DECOMPRESSORS = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2, rb"\xfd7zXZ\0": lzma}
_START_BYTES = 1 << 14


class Contents:
    """A file's decompressed bytes, as a stream and as text, with the caller's options. A folder has no bytes."""

    def __init__(self, path: Path, options: Options, name: str, stream: IO[bytes]) -> None:
        self.path, self.options, self.stream, self.start = path, options, stream, _start_of(stream)
        for marks, decompressor in _DECOMPRESSORS.items():
            if self.starts_with(marks):
                self.stream = cast(IO[bytes], decompressor.open(stream))
                self.start = _start_of(self.stream)
                break
        self.suffix = PurePosixPath(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix

    def starts_with(self, pattern: bytes) -> bool:
        return re.match(pattern, self.start) is not None

    @cached_property
    def text(self) -> Text:
        if not self.start:
            raise ValueError("this is a folder" if self.path.is_dir() else "the file is empty")
        return Text(self.stream, self.path.stat().st_size)


def _start_of(stream: IO[bytes]) -> bytes:
    start = stream.read(_START_BYTES)
    stream.seek(0)
    return start


@contextmanager
def unpacked(path: Path, options: Options) -> Iterator[Contents]:
    """Yield the contents of a file, or of the one matrix in an archive. A `.npz` stays whole."""
    if path.is_dir():
        yield Contents(path, options, "", io.BytesIO())
        return
    if not path.is_file():
        raise ValueError("this is neither a regular file nor a folder")
    with metered(path) as stream:
        contents = Contents(path, options, path.name, stream)
        if contents.starts_with(rb"(?s).{257}(?<=\0)ustar[\0 ]"):
            yield from _from_tar(contents)
        elif contents.start.startswith(b"PK\3\4"):
            yield from _from_zip(contents)
        else:
            yield contents


def _from_zip(contents: Contents) -> Iterator[Contents]:
    with zipfile.ZipFile(contents.stream) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if any(name.endswith(".npy") or name in ("[Content_Types].xml", "mimetype") for name in names):
            yield contents  # a .npz, or a workbook
            return
        name = _only_matrix(names)
        with trusting_no_parser(quote(name)):
            member = archive.open(name)
        with blaming(f"in {quote(name)}, "), member:
            yield Contents(contents.path, contents.options, name, member)


def _from_tar(contents: Contents) -> Iterator[Contents]:
    """Yield a tar's matrix. SuiteSparse's main file is read in passing, as seeking back would decompress it twice."""

    def extract(member: tarfile.TarInfo) -> Iterator[Contents]:
        with blaming(f"in {quote(member.name)}, "):
            yield Contents(contents.path, contents.options, member.name, cast(IO[bytes], archive.extractfile(member)))

    with trusting_no_parser("the archive"):
        archive = tarfile.TarFile(fileobj=contents.stream)
    members: dict[str, tarfile.TarInfo] = {}
    is_read = False
    while True:
        with trusting_no_parser("the archive"):
            member = archive.next()
        if member is None:
            break
        if member.size < 0 or archive.offset < member.offset_data:  # The archive would loop back for ever.
            raise tarfile.ReadError(f"{quote(member.name)} has a negative size")
        if member.isfile():
            members[member.name] = member
            if _is_main(PurePosixPath(member.name)) and not is_read:
                is_read = True
                yield from extract(member)
    chosen = members[_only_matrix(list(members))]
    while contents.stream.read(1 << 20):  # The checksum of a compressed stream is at its very end.
        pass
    if not is_read:
        yield from extract(chosen)


def _is_main(path: PurePosixPath) -> bool:
    return path.suffix.lower() == ".mtx" and path.stem == path.parent.name


def _only_matrix(names: list[str]) -> str:
    """SuiteSparse's `NAME/NAME.mtx`, or else the only `.mtx` or KONECT's `out.*`, or else the only file."""
    names = [name for name in names if not re.search(r"(?i)(^|/)(\.[^./]|readme)", name)]
    marked = [name for name in names if re.search(r"(?i)\.mtx$|(^|/)out\.[^/]*$", name)]
    found = [name for name in names if _is_main(PurePosixPath(name))] or marked or names
    if len(found) != 1:
        held = f"several matrices or other files ({', '.join(map(quote, found[:5]))})" if found else "no matrix"
        raise ValueError(f"the archive holds {held}; unpack it, and load one file")
    return found[0]
