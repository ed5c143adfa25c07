"""Pick the writer by the file's suffix."""

import bz2
import gzip
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, cast

from tilesparse.api.matrix import SparseMatrix
from tilesparse.io.matrix_market_writer import write_matrix_market
from tilesparse.io.npz_writer import write_npz
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_write

SUFFIXES = (".mtx", ".mtx.gz", ".mtx.bz2", ".npz")
# Without a name or a time in it, one matrix always gives the same gzip file. Higher levels gain little.
_PACKERS = {".mtx.gz": partial(gzip.GzipFile, "", "wb", 3, mtime=0), ".mtx.bz2": partial(bz2.BZ2File, mode="wb")}


def write(path: str | os.PathLike[str], matrix: SparseMatrix) -> None:
    """Write the whole file, or leave `path` as it was."""
    name = Path(path).name
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"cannot write {path}: the suffix picks the format, and must be {', '.join(SUFFIXES)}")
    # Neither format has half precision. float32 holds every float16 and bfloat16 exactly.
    if not matrix.is_pattern and matrix.dtype.name in ("float16", "bfloat16"):
        matrix = matrix.astype("float32")
    pack = cast(Callable[[IO[bytes]], IO[bytes]], _PACKERS.get(suffix, nullcontext))
    with atomic_write(path) as stream, pack(stream) as packed, step(f"Writing {name}", matrix.nnz) as advance:
        (write_npz if suffix == ".npz" else write_matrix_market)(packed, matrix, advance)
