"""The table of formats, and the choice among them for reading and for writing."""

import bz2
import gzip
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io import adjacency, csr_folder, dimacs, mat, matrix_market, metis, npz, smtx, svmlight
from tilesparse.io.edges import reader as edges
from tilesparse.io.faults import blaming
from tilesparse.io.foreign import refuse_foreign
from tilesparse.io.options import Options
from tilesparse.io.unpacking import Contents, unpacked
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_write


class Format(NamedTuple):
    title: str
    read: Callable[[Contents], SparseMatrix]
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # the options of `load` that apply to it
    has_marks: Callable[[Contents], object] = lambda contents: False


_OF_GRAPHS = ("bipartite", "one_based", "symmetric", "relabel")
# Detection tries each format's marks (its signature) in this order, and then suffixes. The default is an edge list.
FORMATS = {
    "csr-folder": Format("a CSR folder", csr_folder.read, has_marks=csr_folder.has_marks),
    "npz": Format("a .npz archive", npz.read, (".npz",), has_marks=npz.has_marks),
    "mat": Format("a MATLAB file", mat.read, (".mat",), has_marks=mat.has_marks),
    "mtx": Format("Matrix Market", matrix_market.read, (".mtx", ".mm"), (), matrix_market.find_banner),
    "dimacs": Format("DIMACS", dimacs.read, (".gr", ".col", ".clq"), ("one_based", "symmetric"), dimacs.find_problem),
    "smtx": Format("DLMC's .smtx", smtx.read, (".smtx",), has_marks=smtx.has_marks),
    "svmlight": Format("svmlight", svmlight.read, (".svm", ".svmlight", ".libsvm"), ("one_based",), svmlight.has_marks),
    "metis": Format("METIS", metis.read, (".graph", ".metis", ".mgraph"), ("one_based",)),
    "adjacency": Format("an adjacency list", adjacency.read, (".adjlist",), _OF_GRAPHS),
    "edges": Format("an edge list", edges.read, (), ("columns", "header", *_OF_GRAPHS), edges.has_marks),
}
SUFFIXES = (".mtx", ".mtx.gz", ".mtx.bz2", ".npz")  # of the files that can be written
# Without a name or a time in it, one matrix always gives the same gzip file. Higher levels gain little.
_PACKERS = {".mtx.gz": partial(gzip.GzipFile, "", "wb", 3, mtime=0), ".mtx.bz2": partial(bz2.BZ2File, mode="wb")}


def read(path: str | os.PathLike[str], options: Options) -> SparseMatrix:
    """The matrix at `path`, in the caller's format or else in its own."""
    check_choice(options.format, "format", (None, *FORMATS))
    os.stat(path)  # noqa: PTH116 (Path would take "" for the current folder)
    with blaming(f"{path}: "), unpacked(Path(path), options) as contents:
        chosen, reason = (FORMATS[options.format], "") if options.format else _find_format(contents)
        for option, value in vars(options).items():
            if value and option not in ("format", *chosen.options):
                takers = ", ".join(repr(key) for key, each in FORMATS.items() if option in each.options)
                raise ValueError(f"the option {option} is for the formats {takers}, and this is {chosen.title}{reason}")
        with blaming("", reason):
            return chosen.read(contents)


def _find_format(contents: Contents) -> tuple[Format, str]:
    """Detect the format. If only the suffix suggests it, the string is a note for error messages that says so."""
    refuse_foreign(contents)
    for each in FORMATS.values():
        if each.has_marks(contents):
            return each, ""
    for each in FORMATS.values():
        if contents.suffix in each.suffixes:
            return each, f" (going by the suffix {contents.suffix}; for an edge list, pass format='edges')"
    return FORMATS["edges"], ""


def write(path: str | os.PathLike[str], matrix: SparseMatrix) -> None:
    """Write the whole file in the format of its suffix, or leave `path` as it was."""
    name = Path(path).name
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"cannot write {path}: the suffix picks the format, and must be {', '.join(SUFFIXES)}")
    # Neither format has half precision. float32 holds every float16 and bfloat16 exactly.
    if not matrix.is_pattern and matrix.dtype.name in ("float16", "bfloat16"):
        matrix = matrix.astype("float32")
    pack = cast(Callable[[IO[bytes]], IO[bytes]], _PACKERS.get(suffix, nullcontext))
    with atomic_write(path) as stream, pack(stream) as packed, step(f"Writing {name}", matrix.nnz) as advance:
        (npz.write if suffix == ".npz" else matrix_market.write)(packed, matrix, advance)
