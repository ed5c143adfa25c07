"""Machine code on disk, which any number of processes may read and write at once.

A file's name is a digest of all that LLVM was given, so no edit or upgrade can load stale code. A file appears whole or
not at all. It begins with a checksum, because damaged machine code would crash every process that loaded it. The cache
only saves time, so a folder that is missing, full or read-only is no error.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

# The files are spread over folders, so that keeping to the limit needs a look at only one of them.
FOLDERS, FILES_PER_FOLDER = 64, 64

_SUFFIX = ".kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Where compiled kernels are kept."""
    if chosen := os.environ.get("TILESPARSE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tilesparse")  # noqa: PTH111


def _path_of(key: bytes) -> Path:
    return cache_folder() / "kernels" / f"{key[0] % FOLDERS:02}" / f"{key.hex()[:32]}{_SUFFIX}"


def read_kernel(key: bytes) -> bytes | None:
    """What `write_kernel` wrote under a digest, or None if the file is missing, unreadable or damaged."""
    try:
        stored = _path_of(key).read_bytes()
    except OSError:
        return None
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return code if checksum == hashlib.sha256(key + code).digest() else None


def write_kernel(key: bytes, code: bytes) -> None:
    """Keep machine code under a digest, in place of the oldest file of its folder if that is full."""
    path = _path_of(key)
    temporary = path.with_stem(os.urandom(8).hex())
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        files = sorted(path.parent.glob(f"*{_SUFFIX}"), key=lambda file: file.stat().st_mtime, reverse=True)
        for old in files[FILES_PER_FOLDER - 1 :]:
            old.unlink(missing_ok=True)
        try:
            temporary.write_bytes(hashlib.sha256(key + code).digest() + code)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
