"""Check a file to be written before the work that would fill it, and report it afterwards."""

import os
import tempfile
from pathlib import Path

from tilesparse.cli.common.display import Section, size
from tilesparse.io.csr_folder import matrix_name


def check_output(path: Path, *inputs: Path | None, suffixes: tuple[str, ...] = ()) -> None:
    """Refuse a path that cannot be written, would destroy one of `inputs`, or lacks one of the `suffixes`, if given."""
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
    if suffixes and not path.name.lower().endswith(suffixes):  # The name would promise another format.
        raise ValueError(f"cannot write {path}: the suffix must be {' or '.join(suffixes)}")


def _is_part(file: Path, source: Path) -> bool:
    """Whether reading `source`, which may be a CSR folder or one of its three files, reads `file`."""
    name = matrix_name(file)
    if name is not None and source.is_dir():
        return source.samefile(file.parent)
    return source.samefile(file) or (
        name is not None and name == matrix_name(source) and source.parent.samefile(file.parent)
    )


def output_section(path: Path) -> Section:
    """The name and size of a file or folder that has been written."""
    nbytes = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    return Section({"output": str(path), "output_bytes": nbytes}, [("saved", f"{path} ({size(nbytes)})")])
