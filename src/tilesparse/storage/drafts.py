"""Temporary paths for atomic writes: a *draft* is built in a hidden folder, and then renamed to its target.

The folder's name is derived from the target's, so a writer finds what a killed one left without listing the target's
directory. All writers of one target share the folder, and each has a random suffix for its own files there. The first
that it creates, and the last that it removes, is a lock file that it holds. The system releases a lock however a
process ends, so files whose lock is free or missing are leftovers, and may be removed.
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
        """Where the target's replacement is built. It does not exist at first."""
        return self.folder / f"new{self.suffix}"

    @property
    def old(self) -> Path:
        """Where the old target may be moved aside. Cleanup puts it back unless another has taken its place."""
        return self.folder / f"old{self.suffix}"

    @property
    def lock(self) -> Path:
        return self.folder / f"lock{self.suffix}"

    @property
    def lockless(self) -> Path:
        """Marks a file system without locks, as some on networks are. Other writers then leave this draft alone."""
        return self.folder / f"lockless{self.suffix}"


@contextmanager
def drafting(target: Path) -> Iterator[Draft]:
    """Yield a draft, which is removed when the block ends or, if the process is killed, at `target`'s next write."""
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
    """Create or find this user's hidden folder for the target, skipping names that anything else has taken."""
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
    """Create and take the draft's lock. False means retry: another writer's cleanup took or removed it first."""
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
        with suppress(OSError), ExitStack() as held:  # A lock that is held raises: that writer is still running.
            with suppress(FileNotFoundError):
                _take(held.enter_context(other.lock.open("r+b")))
            if not other.lockless.exists():
                _clear(other, target, held)


def _clear(draft: Draft, target: Path, held: ExitStack) -> None:
    """Remove a writer's files, and the folder if it is then empty. A target that was moved aside is restored."""
    if draft.old.exists() and not target.exists():
        draft.old.rename(target)
    with suppress(OSError):
        for entry in list(draft.folder.iterdir()):
            if entry.suffix == draft.suffix and entry != draft.lock:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        draft.lock.unlink(missing_ok=True)
        held.close()  # NFS keeps a deleted file in its folder while it is open.
        draft.folder.rmdir()
