"""The files of compiled kernels, which any number of processes may read and write at once.

Numba numbers a function's files as they are written and lists them in an index. Two processes that compile different
signatures at once, as distributed ranks do, can leave that index naming the wrong machine code. Here a file's name
follows from its signature, so there is no index, and a file appears whole or not at all. It begins with a checksum,
because damaged machine code would crash every process that loaded it.
"""

import hashlib
import uuid
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel_path(stem: Path, key: str) -> Path:
    """The file for one compiled form of a function. `stem` names the function, and `key` the signature and target."""
    return stem.with_name(f"{stem.name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc")


def write_kernel(path: Path, contents: bytes) -> None:
    """Write the contents after their checksum, and rename the file into place."""
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(hashlib.sha256(contents).digest() + contents)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_kernel(path: Path) -> bytes | None:
    """What `write_kernel` wrote, or None if the file is missing, unreadable or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return contents if checksum == hashlib.sha256(contents).digest() else None
