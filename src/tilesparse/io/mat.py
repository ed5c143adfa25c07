"""MATLAB files, read by SciPy: SuiteSparse's `Problem.A`, a variable `A`, or else the only matrix."""

import re
from typing import Any

import numpy as np
import scipy.sparse

from tilesparse.api.construct import asmatrix
from tilesparse.api.matrix import SparseMatrix
from tilesparse.io.faults import check_size, quote, trusting_no_parser
from tilesparse.io.options import Options
from tilesparse.io.unpacking import Contents


def has_marks(contents: Contents) -> bool:
    return re.match(rb"(?s)(?=MATLAB).{124}(\x00\x01IM|\x01\x00MI)", contents.start) is not None


def read(contents: Contents, options: Options) -> SparseMatrix:
    """The entries by column. The zeros of a dense matrix are not entries."""
    from scipy.io import loadmat

    with trusting_no_parser("the MATLAB file"):
        variables: dict[str, Any] = loadmat(contents.stream)  # type: ignore[arg-type]
        if "A" in (getattr(variables.get("Problem"), "dtype", np.dtype(float)).names or ()):
            variables = {"A": variables["Problem"]["A"].item()}
    sparse: dict[str, Any] = {name: each for name, each in variables.items() if scipy.sparse.issparse(each)}
    found = sparse or {name: each for name, each in variables.items() if _is_dense_matrix(each)}
    if "A" not in found and len(found) != 1:
        held = f"several matrices ({', '.join(map(quote, list(found)[:5]))})" if found else "no matrix"
        raise ValueError(f"the file holds {held}; take one with ts.asmatrix(scipy.io.loadmat(path)[name])")
    chosen = found["A"] if "A" in found else next(iter(found.values()))
    check_size(chosen.shape, 0, "the matrix")
    matrix = asmatrix(chosen if sparse else scipy.sparse.csc_array(chosen.astype(chosen.dtype.newbyteorder("="))))
    # MATLAB stores doubles in narrower types where that loses nothing.
    return matrix.astype("complex128" if matrix.dtype.kind == "c" else "float64")


def _is_dense_matrix(variable: object) -> bool:
    is_numeric = isinstance(variable, np.ndarray) and variable.dtype.kind in "biufc"
    return is_numeric and variable.ndim == 2 and min(variable.shape) > 1  # type: ignore[attr-defined]
