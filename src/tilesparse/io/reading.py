"""Pick the reader by what a file holds, and put the file's name on whatever goes wrong."""

import errno
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tilesparse.io.csr_folder import matrix_name, read_csr_folder
from tilesparse.io.edge_list import read_edge_list
from tilesparse.io.lines import read_blocks
from tilesparse.io.matrix_market import find_banner, read_matrix_market
from tilesparse.io.npz import check_is_npz, read_npz
from tilesparse.io.records import CooArrays, CsrArrays, prefixed
from tilesparse.io.streams import decompressed, first_bytes, open_metered
from tilesparse.io.suitesparse import is_tar, read_archive
from tilesparse.storage.causes import cause_of
from tilesparse.storage.container import is_container
from tilesparse.storage.partition_folder import part_path

_MATRIX_MARKET_NAME = re.compile(r"\.(mtx|mm)(\.gz|\.bz2)?$", re.I)
_OTHER_PACKINGS = {b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "Zstandard", b"7z\xbc\xaf": "7-Zip", b"Rar!\x1a": "RAR"}


def read(path: str | os.PathLike[str], doubts: list[str], **options: bool) -> CooArrays | CsrArrays:
    """The arrays of the matrix at `path`, with every index in range. `options` are those of an edge list.

    Readers add to `doubts` what ordinary files have too, but may be a mistake.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, not {type(path).__name__}")
    for name, chosen in options.items():
        if not isinstance(chosen, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not {chosen!r}")
    mode = os.stat(path).st_mode  # noqa: PTH116 (Path would take "" for the current folder)
    try:
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise ValueError("this is neither a regular file nor a folder")
        return _read(Path(path), doubts, options)
    except ValueError as error:
        raise prefixed(f"{path}: ", error) from None
    except (
        EOFError,
        OSError,
        lzma.LZMAError,
        NotImplementedError,
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        # The decompressors' own errors have no number, and a damaged zip directory seeks before the start.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise ValueError(f"{path}: the file is damaged or was cut short ({cause_of(error)})") from None


def _read(path: Path, doubts: list[str], options: dict[str, bool]) -> CooArrays | CsrArrays:
    if part_path(path, 0).is_file():
        raise ValueError("this is a partition, which tilesparse.distributed.load opens")
    if path.is_dir() or matrix_name(path) is not None:
        _refuse(options, "a CSR folder")
        return read_csr_folder(path, doubts)
    with open_metered(path) as raw, decompressed(raw) as stream:
        start = first_bytes(stream)
        if not start:
            raise ValueError("the file is empty")
        if start.startswith((b"PK\3\4", b"PK\5\6")):
            check_is_npz(stream)
            _refuse(options, "a .npz archive")
            return read_npz(stream)
        for magic, packing in _OTHER_PACKINGS.items():
            if start.startswith(magic):
                raise ValueError(f"this is compressed with {packing}; unpack it, or use gzip or bzip2")
        if is_tar(start):
            _refuse(options, "a Matrix Market archive")
            return read_archive(stream, path.stat().st_size, doubts)
        if start[8:9] == b"{" and b"\0" in start[:8]:
            if is_container(path):
                raise ValueError("this is a saved plan; open it with load_plan, whose result has the matrix")
            raise ValueError("this is a safetensors file, such as a damaged plan, and not a matrix")
        if start.startswith(b"\x93NUMPY"):
            raise ValueError("this is one dense NumPy array; save a sparse matrix with scipy.sparse.save_npz")
        if path.suffix.lower() == ".npz":
            raise ValueError("this is not a zip archive, as a .npz file must be")
        head, rest = read_blocks(stream, path.stat().st_size, doubts)
        if find_banner(head) is not None or _MATRIX_MARKET_NAME.search(path.name):
            _refuse(options, "Matrix Market")
            return read_matrix_market(head, rest)
        return read_edge_list(head, rest, doubts, **options)


def _refuse(options: dict[str, bool], what: str) -> None:
    for name, chosen in options.items():
        if chosen:
            raise ValueError(f"the option {name} is for edge lists only, and this is {what}")
