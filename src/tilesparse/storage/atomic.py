"""Files and folders that are complete or absent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tilesparse.storage.drafts import drafting

_BUFFER_BYTES = 256 << 10  # Many small writes would otherwise spend their time in calls to the system.


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose contents replace `path` when the block ends well. Otherwise `path` is untouched."""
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
    """Where `atomic_folder` would write, if it could."""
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
    """Yield an empty folder that replaces `path`, with all that is in it, when the block ends well."""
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
    """An error names the caller's path, not the draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
