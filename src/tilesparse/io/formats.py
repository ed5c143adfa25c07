"""The table of formats, and the choice among them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tilesparse.api.checks import check_choice
from tilesparse.api.matrix import SparseMatrix
from tilesparse.io import adjacency, csr_folder, dimacs, mat, matrix_market, metis, npz, smtx, svmlight
from tilesparse.io.edges import reader as edges
from tilesparse.io.faults import blaming
from tilesparse.io.foreign import refuse_foreign
from tilesparse.io.options import Options
from tilesparse.io.unpacking import Contents, unpacked


class Format(NamedTuple):
    title: str
    read: Callable[[Contents], SparseMatrix]
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # those that it has a use for
    marks: bytes | Callable[[Contents], object] = b"(?!)"  # a pattern that it starts with, or a test


_OF_GRAPHS = ("bipartite", "one_based", "symmetric", "relabel")
# Marks are tried in this order, and then suffixes. What has neither is an edge list.
FORMATS = {
    "csr-folder": Format("a CSR folder", csr_folder.read, marks=csr_folder.has_marks),
    "npz": Format("a .npz archive", npz.read, (".npz",), marks=npz.MARKS),
    "mat": Format("a MATLAB file", mat.read, (".mat",), marks=mat.MARKS),
    "mtx": Format("Matrix Market", matrix_market.read, (".mtx", ".mm"), marks=matrix_market.find_banner),
    "dimacs": Format("DIMACS", dimacs.read, (".gr", ".col", ".clq"), ("one_based", "symmetric"), dimacs.find_problem),
    "smtx": Format("DLMC's .smtx", smtx.read, (".smtx",), marks=smtx.MARKS),
    "svmlight": Format("svmlight", svmlight.read, (".svm", ".svmlight", ".libsvm"), ("one_based",), svmlight.has_marks),
    "metis": Format("METIS", metis.read, (".graph", ".metis", ".mgraph"), ("one_based",)),
    "adjacency": Format("an adjacency list", adjacency.read, (".adjlist",), _OF_GRAPHS),
    "edges": Format("an edge list", edges.read, (), ("columns", "header", *_OF_GRAPHS), edges.has_marks),
}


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
    """The format, and if only the suffix speaks for it, words that say so."""
    refuse_foreign(contents)
    for each in FORMATS.values():
        if each.marks(contents) if callable(each.marks) else contents.starts_with(each.marks):
            return each, ""
    for each in FORMATS.values():
        if contents.suffix in each.suffixes:
            return each, f" (going by the suffix {contents.suffix}; for an edge list, pass format='edges')"
    return FORMATS["edges"], ""
