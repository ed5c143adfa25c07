"""A hidden folder in which a file or a folder is made before it takes its name.

The folder's name follows from the target's, so a writer finds what a killed one left without listing the target's
neighbours. All writers of one target share the folder, and each has a random suffix for its own entries there. Its
first entry, and the last to go, is a file that it keeps locked. The system lets go of a lock however a process ends, so
entries whose lock is free or missing are litter.
"""

import fcntl
import hashlib
import itertools
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Draft(NamedTuple):
    """One writer's paths, on the target's file system."""

    folder: Path
    suffix: str

    @property
    def new(self) -> Path:
        """A free path, for what will replace the target."""
        return self.folder / f"new{self.suffix}"

    @property
    def old(self) -> Path:
        """A free path. A target that was moved here is put back unless another has taken its place."""
        return self.folder / f"old{self.suffix}"

    @property
    def lock(self) -> Path:
        return self.folder / f"lock{self.suffix}"

    @property
    def lockless(self) -> Path:
        """Exists if the file system has no locks, as some on networks do. Then nobody can tell that the writer died."""
        return self.folder / f"lockless{self.suffix}"


@contextmanager
def drafting(target: Path) -> Iterator[Draft]:
    """Paths whose contents go when the block ends, or if the process is killed, when `target` is next written."""
    while True:
        draft = Draft(_own_folder(target), f".{secrets.token_hex(8)}")
        with ExitStack() as held:
            try:
                if _claim(draft, held):
                    _clear_litter(draft, target)
                    yield draft
                    return
            finally:
                _clear(draft, target, held)


def _own_folder(target: Path) -> Path:
    """Make or find this user's folder for the target. A name that is taken by anything else is passed over."""
    digest, user = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16], os.geteuid()

    def is_usable(folder: Path) -> bool:
        try:
            folder.mkdir()
        except FileExistsError:
            try:
                found = folder.lstat()
            except FileNotFoundError:  # Its last writer has just finished.
                return is_usable(folder)
            return stat.S_ISDIR(found.st_mode) and found.st_uid == user
        return True

    names = (f".tilesparse-{digest}-{number}.part" for number in itertools.count(user))
    return next(filter(is_usable, map(target.with_name, names)))


def _claim(draft: Draft, held: ExitStack) -> bool:
    """Make the draft's lock and take it. Until then another writer may clear it or the folder, and this one retries."""
    try:
        lock = held.enter_context(draft.lock.open("xb"))
        try:
            _take(lock)
        except BlockingIOError:
            return False
        except OSError:
            draft.lockless.touch()
    except FileNotFoundError:
        return False
    return draft.lock.exists()


def _take(lock: BinaryIO) -> None:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _clear_litter(own: Draft, target: Path) -> None:
    for suffix in {entry.suffix for entry in own.folder.iterdir()} - {own.suffix}:
        other = Draft(own.folder, suffix)
        with suppress(OSError), ExitStack() as held:  # Its writer is at work.
            with suppress(FileNotFoundError):
                _take(held.enter_context(other.lock.open("r+b")))
            if not other.lockless.exists():
                _clear(other, target, held)


def _clear(draft: Draft, target: Path, held: ExitStack) -> None:
    """Remove a writer's entries, and the folder if they were its last."""
    if draft.old.exists() and not target.exists():
        draft.old.rename(target)
    with suppress(OSError):
        for entry in list(draft.folder.iterdir()):
            if entry.suffix == draft.suffix and entry != draft.lock:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        draft.lock.unlink(missing_ok=True)
        held.close()  # NFS keeps a deleted file in its folder while it is open.
        draft.folder.rmdir()
