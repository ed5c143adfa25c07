"""Atomic writes: a file or folder appears complete, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tilesparse.storage.drafts import drafting

_BUFFER_BYTES = 256 << 10  # Many small writes would otherwise spend their time in system calls.


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose contents replace `path` if the block succeeds. Otherwise `path` is untouched."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it exists and is not a regular file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    with _blaming(path), drafting(target) as draft:
        with draft.new.open("xb", buffering=_BUFFER_BYTES) as stream:
            if target.exists():
                shutil.copymode(target, draft.new)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.new.replace(target)


def check_folder(path: str | os.PathLike[str]) -> Path:
    """Check that `atomic_folder` can replace `path`, and return it resolved."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise ValueError(f"cannot write {path}: it exists and is not a folder")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.is_mount() or target == Path.cwd():
        raise ValueError(f"cannot write {path}: a mount point or the working folder cannot be replaced; name one in it")
    return target


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder that replaces `path`, and everything in it, if the block succeeds."""
    target = check_folder(path)
    with _blaming(path), drafting(target) as draft:
        draft.new.mkdir()
        yield draft.new
        if target.exists():
            shutil.copymode(target, draft.new)
            target.rename(draft.old)
        draft.new.rename(target)


@contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Re-raise an `OSError` with the caller's path in place of the temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
