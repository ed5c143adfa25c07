"""Check a file to be written before the work that would fill it."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilesparse.io.csr_folder import matrix_name


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, or whose writing would destroy one of `inputs`."""
    target = path.resolve()
    if target.exists():
        if not target.is_file():
            raise ValueError(f"cannot write {path}: it exists and is not a regular file")
        for source in inputs:
            if source and source.exists() and _is_part(target, source):
                raise ValueError(f"cannot write {path}: that would overwrite the input {source}")
        if not os.access(target, os.W_OK):
            raise ValueError(f"cannot write {path}: it is read-only")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: its folder does not exist")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


def _is_part(file: Path, source: Path) -> bool:
    """Whether reading `source`, which may be a CSR folder or one of its three files, reads `file`."""
    name = matrix_name(file)
    if name is not None and source.is_dir():
        return source.samefile(file.parent)
    return source.samefile(file) or (
        name is not None and name == matrix_name(source) and source.parent.samefile(file.parent)
    )


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a name that promises another format than the file would have."""
    if not path.name.lower().endswith(tuple(suffixes)):
        raise ValueError(f"cannot write {path}: the suffix must be {' or '.join(suffixes)}")
