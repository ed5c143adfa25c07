"""Byte streams: read with progress, and decompressed."""

import bz2
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from tilesparse.runtime.progress import Advance, step

_BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")


class _MeteredFile(io.FileIO):
    """A file that reports the bytes read from it, up to its size in all."""

    def __init__(self, path: Path, advance: Advance) -> None:
        super().__init__(path)
        self._advance = advance
        self._left = path.stat().st_size

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        fresh = min(count, self._left)
        self._left -= fresh
        self._advance(fresh)
        return count


@contextmanager
def open_metered(path: Path) -> Iterator[IO[bytes]]:
    """Open a file as a step whose units are its bytes."""
    with (
        step(f"Reading {path.name}", path.stat().st_size) as advance,
        io.BufferedReader(_MeteredFile(path, advance), 1 << 18) as stream,
    ):
        yield stream


def first_bytes(stream: IO[bytes]) -> bytes:
    """Enough of a stream's beginning to tell its format. The stream is left at its start."""
    start = stream.read(512)
    stream.seek(0)
    return start


def decompressed(stream: IO[bytes]) -> IO[bytes]:
    """The contents of a gzip or bzip2 stream, or else the stream itself."""
    start = first_bytes(stream)
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    return bz2.BZ2File(stream) if _BZIP2.match(start) else stream
