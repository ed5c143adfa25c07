"""Hidden folders in which a file or a folder is made before it takes its name.

A writer holds a lock in its folder, and the system lets go of that however the process ends. The folder's name follows
from the target's, so the next writer finds what a killed one left without listing anything.
"""

import fcntl
import hashlib
import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

_UNLOCKED, _LOCK, _OLD = "unlocked", "lock", "old"


class Draft(NamedTuple):
    """Two free paths on the target's file system."""

    new: Path
    old: Path  # A target that was moved here is put back unless another has taken its place.


@contextmanager
def drafting(target: Path) -> Iterator[Draft]:
    """Paths whose contents go when the block ends, or if the process is killed, when `target` is next written."""
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]

    def folders() -> Iterator[Path]:
        return (target.with_name(f".tilesparse-{digest}-{writer}.part") for writer in itertools.count())

    for left in itertools.takewhile(os.path.lexists, folders()):
        _clear_if_abandoned(left, target)
    folder = next(filter(_is_claimed, folders()))
    with ExitStack() as held:
        try:
            lock = held.enter_context((folder / _UNLOCKED).open("xb"))
            with suppress(OSError):  # Some network file systems have no locks. There, nobody can find it abandoned.
                fcntl.flock(lock, fcntl.LOCK_EX)
                (folder / _UNLOCKED).rename(folder / _LOCK)
            yield Draft(folder / secrets.token_hex(8), folder / _OLD)
        finally:
            _clear(folder, target, held)


def _is_claimed(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True


def _clear_if_abandoned(folder: Path, target: Path) -> None:
    with suppress(OSError), ExitStack() as held:  # Its writer is at work, or has just finished.
        if folder.is_symlink() or folder.lstat().st_uid != os.geteuid():
            return
        lock = held.enter_context((folder / _LOCK).open("r+b"))
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock.fileno()), (folder / _LOCK).stat()):
            _clear(folder, target, held)


def _clear(folder: Path, target: Path, held: ExitStack) -> None:
    """The lock's file goes last, so that the next writer can finish this."""
    if (folder / _OLD).exists() and not target.exists():
        (folder / _OLD).rename(target)
    with suppress(OSError):
        for left in set(folder.iterdir()) - {folder / _LOCK}:
            if left.is_dir():
                shutil.rmtree(left)
            else:
                left.unlink()
        (folder / _LOCK).unlink(missing_ok=True)
        held.close()  # NFS keeps a deleted file in its folder while it is open.
        folder.rmdir()
