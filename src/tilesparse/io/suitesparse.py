"""The tar archives of the SuiteSparse collection."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, cast

from tilesparse.io.lines import quote, read_blocks
from tilesparse.io.matrix_market import read_matrix_market
from tilesparse.io.records import CooArrays, prefixed

_LONGEST_READ = 1 << 24  # Far more than a block of text, or than any true header.


class _Bounded:
    """A stream for `tarfile`, which reads an extended header in one piece, whatever size that claims."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read, self.seek, self.seekable, self.tell = stream.read, stream.seek, stream.seekable, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_READ:
            raise tarfile.ReadError(f"a header claims {size:,} bytes")
        return self._read(size)


def is_tar(start: bytes) -> bool:
    """Whether a stream that begins with `start` is a tar archive."""
    return start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]


def read_archive(stream: IO[bytes], file_bytes: int, doubts: list[str]) -> CooArrays:
    """Read `NAME/NAME.mtx`, or else the only `.mtx` file. Nothing is unpacked to disk."""
    matrix: CooArrays | None = None
    main, others = [], []
    with _parsing():
        archive = tarfile.TarFile(fileobj=cast(IO[bytes], _Bounded(stream)))
    with archive:
        for member in _members(archive):
            path = PurePosixPath(member.name)
            if not member.isfile() or path.suffix.lower() != ".mtx" or path.name.startswith("._"):
                continue
            if path.stem != path.parent.name:
                others.append(member)
                continue
            main.append(member)
            if matrix is None:
                matrix = _read_member(archive, member, file_bytes, doubts)  # now, since going back decompresses twice
        candidates = main or others
        if not candidates:
            raise ValueError("the archive holds no Matrix Market (.mtx) file")
        if len(candidates) > 1:
            names = ", ".join(quote(member.name) for member in candidates[:5])
            raise ValueError(f"the archive holds several matrices ({names}); unpack it and load one of them")
        matrix = matrix or _read_member(archive, others[0], file_bytes, doubts)
    while stream.read(1 << 20):  # the checksum of a compressed stream is at its very end
        pass
    return matrix


@contextmanager
def _parsing() -> Iterator[None]:
    """`tarfile` lets these through for a header that is cut short, has wild numbers, or starts an endless chain."""
    try:
        yield
    except (IndexError, OverflowError, RecursionError, ValueError) as error:
        raise tarfile.ReadError(f"a header cannot be read: {error}") from None


def _members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while True:
        with _parsing():
            member = archive.next()
        if member is None:
            return
        if member.size < 0 or archive.offset < member.offset_data:  # It would lead back to an earlier one, for ever.
            raise tarfile.ReadError(f"{quote(member.name)} has a negative size")
        yield member


def _read_member(archive: tarfile.TarFile, member: tarfile.TarInfo, file_bytes: int, doubts: list[str]) -> CooArrays:
    stream = archive.extractfile(member)
    assert stream is not None
    try:
        return read_matrix_market(*read_blocks(stream, file_bytes, doubts))
    except ValueError as error:
        raise prefixed(f"in {quote(member.name)}, ", error) from None
