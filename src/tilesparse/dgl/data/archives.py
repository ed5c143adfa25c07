"""Unpacking archives. Only plain files and folders are made, and only inside the target folder."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.storage.atomic import atomic_folder

_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# A zip file's password or unknown compression, and a circle of links, are each a `RuntimeError`.
_FAULTS = (
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class _Member(NamedTuple):
    name: str
    open: Callable[[], IO[bytes] | gzip.GzipFile] | None  # None for a folder
    is_program: bool = False


def extract_archive(file: FilePath, target_dir: FilePath, overwrite: bool = True) -> None:
    """Unpack a zip, tar or gzip file. A new folder appears complete or not at all.

    Parameters
    ----------
    file : path
        Its ending tells its kind.
    target_dir : path
        Nothing is written outside it. A link to another file of the archive becomes a copy, and any other link, a
        device, or a name that leads outside is an error.
    overwrite : bool
        If False and the folder exists, nothing is done.
    """
    archive, target = Path(file).expanduser(), Path(target_dir).expanduser()
    if target.exists() and not overwrite:
        return
    try:
        with ExitStack() as stack:
            members = _members(archive, stack)
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(nullcontext(target) if target.is_dir() else atomic_folder(target)).resolve()
            places = [_place_in(folder, member) for member in members]  # All are checked before one is written.
            for member, place in zip(members, places, strict=True):
                _write(member, place)
    except _FAULTS as error:
        raise DGLError(f"cannot extract {file} to {target_dir}: {error}") from error


def _members(archive: Path, stack: ExitStack) -> list[_Member]:
    name = archive.name.lower()
    if name.endswith(_TAR_ENDINGS):
        tar = stack.enter_context(tarfile.open(archive))  # noqa: SIM115
        return [_of_tar(tar, each) for each in tar.getmembers()]
    if name.endswith(".zip"):
        zipped = stack.enter_context(zipfile.ZipFile(archive))
        return [
            _Member(each.filename, None if each.filename.endswith("/") else partial(zipped.open, each))
            for each in zipped.infolist()
        ]
    if name.endswith(".gz"):
        return [_Member(archive.stem, partial(gzip.GzipFile, archive))]
    raise ValueError(f"its name must end in .zip, .gz or one of {', '.join(_TAR_ENDINGS)}")


def _of_tar(tar: tarfile.TarFile, member: tarfile.TarInfo) -> _Member:
    if member.isdir():
        return _Member(member.name, None)

    def contents() -> IO[bytes]:
        try:
            stream = tar.extractfile(member)  # It looks for a link's target in the archive, and never on the disk.
        except KeyError:
            stream = None
        if stream is None:
            raise ValueError(f"{member.name!r} is neither a file nor a link to one in the archive")
        return stream

    contents().close()
    return _Member(member.name, contents, member.isfile() and bool(member.mode & 0o100))


def _place_in(folder: Path, member: _Member) -> Path:
    """Links that are in the folder already are followed. As with `tar`, a leading slash is dropped."""
    place = (folder / member.name.lstrip("/")).resolve()
    if not place.is_relative_to(folder):
        raise ValueError(f"{member.name!r} leads outside the folder")
    return place


def _write(member: _Member, place: Path) -> None:
    if member.open is None:
        place.mkdir(parents=True, exist_ok=True)
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)  # It may be a hard link to a file elsewhere.
    place.touch(0o777 if member.is_program else 0o666, exist_ok=False)
    with member.open() as source, place.open("wb") as stream:
        shutil.copyfileobj(source, stream)
