"""Pick the writer by the file's suffix."""

import bz2
import gzip
import os
from pathlib import Path
from typing import IO, cast

from tilesparse.api.matrix import SparseMatrix
from tilesparse.io.matrix_market_writer import write_matrix_market
from tilesparse.io.npz_writer import write_npz
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_write

SUFFIXES = (".mtx", ".mtx.gz", ".mtx.bz2", ".npz")


def write(path: str | os.PathLike[str], matrix: SparseMatrix) -> None:
    """Write the whole file, or leave `path` as it was."""
    name = Path(path).name
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"cannot write {path}: the suffix picks the format, and must be {', '.join(SUFFIXES)}")
    # Neither format has half precision. float32 holds every float16 and bfloat16 exactly.
    if not matrix.is_pattern and matrix.dtype.name in ("float16", "bfloat16"):
        matrix = matrix.astype("float32")
    with atomic_write(path) as stream, step(f"Writing {name}", matrix.nnz) as advance:
        if suffix in (".npz", ".mtx"):
            (write_npz if suffix == ".npz" else write_matrix_market)(stream, matrix, advance)
        else:
            with _compressor(stream, suffix) as packed:
                write_matrix_market(packed, matrix, advance)


def _compressor(stream: IO[bytes], suffix: str) -> IO[bytes]:
    if suffix == ".mtx.bz2":
        return bz2.BZ2File(stream, "wb")
    # Without a name or a time in it, one matrix always gives the same bytes. Higher levels gain little.
    return cast(IO[bytes], gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0))
