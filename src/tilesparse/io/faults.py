"""Error handling for readers: messages that name the file and the place in it, and limits on size."""

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from tilesparse.runtime.limits import TooLargeError, check_dimensions, check_fits
from tilesparse.storage.causes import cause_of

_DAMAGE = (EOFError, OSError, NotImplementedError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def quote(text: str) -> str:
    """A piece of the file for a message: short, and with control characters escaped."""
    return repr(text) if len(text) <= 60 else f"{text[:60]!r}..."


@contextmanager
def blaming(place: str, advice: str = "") -> Iterator[None]:
    """Re-raise the block's errors about a file as a `ValueError`, with the message between `place` and `advice`."""
    try:
        yield
    except ValueError as error:
        raise (TooLargeError if isinstance(error, MemoryError) else ValueError)(f"{place}{error}{advice}") from None
    except _DAMAGE as error:
        # A decompressor's `OSError` has no errno, and a damaged zip directory gives EINVAL by seeking before the start.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise ValueError(f"{place}the file is damaged or was cut short ({cause_of(error)})") from None


@contextmanager
def trusting_no_parser(what: str, fault: str = "is damaged or was cut short") -> Iterator[None]:
    """Wrap another library's parser, which may raise anything on a damaged file, so that it raises a clear error."""
    try:
        yield
    except MemoryError:
        raise TooLargeError(f"{what} cannot fit in the memory that is left, or claims a false size") from None
    except Exception as error:
        raise ValueError(f"{what} {fault} ({cause_of(error)})") from None


def check_size(shape: tuple[int, int], nnz: int, what: str) -> None:
    """Refuse a matrix whose ids and row pointers alone are too large."""
    rows, cols = shape
    check_dimensions(rows, cols, what)
    check_fits(8 * (rows + nnz), f"{what}, {rows:,} x {cols:,} with {nnz:,} entries,")
