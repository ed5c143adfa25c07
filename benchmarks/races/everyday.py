"""The everyday operations of `SparseMatrix` against SciPy's, each on a matrix that is already in its library's form."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import tilesparse as ts
from benchmarks.settings import Settings
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.runtime.progress import step

Operation = Callable[[Any], object]  # of either library's matrix

_DENSE_CELLS = 1 << 22  # in the corner that is converted to and from a dense array


def measure(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Both libraries remember whether a matrix is sorted. Ours also keeps a transposed structure once it is made."""
    S = load_problem(source, settings.dtype).to_scipy()
    for name, (ours, theirs) in _calls(S).items():
        with step(f"{source.name}, {name}"):
            if not agree(ours(), theirs()):
                raise WrongResultError(f"{source.name}, {name}: SciPy's result and ours differ")
            yield run_race(source.name, name, Contenders({"ours": ours}, {"scipy": {"csr": theirs}}), settings)


def _calls(S: sp.csr_array) -> dict[str, tuple[Callable[[], object], Callable[[], object]]]:
    rng, (rows, cols) = np.random.default_rng(0), S.shape
    row_ids, col_ids, mask = (
        rng.integers(rows, size=rows // 5),
        rng.permutation(cols)[: cols // 5],
        rng.random(rows) < 0.5,
    )
    pairs, factors = (
        (rng.integers(rows, size=10_000), rng.integers(cols, size=10_000)),
        rng.random(cols).astype(S.dtype),
    )
    alike: dict[str, Operation] = {
        "A[i, j]": lambda A: A[rows // 2, cols // 2],
        "A[i : i + 1]": lambda A: A[rows // 2 : rows // 2 + 1],
        "A[a:b]": lambda A: A[rows // 4 : rows // 2],
        "A[ids]": lambda A: A[row_ids],
        "A[mask]": lambda A: A[mask],
        "A[:, a:b]": lambda A: A[:, cols // 4 : cols // 2],
        "A[:, ids]": lambda A: A[:, col_ids],
        "A[ids, ids]": lambda A: A[pairs],
        "multiply by a row": lambda A: A.multiply(factors),
        "power": lambda A: A.power(2),
        "abs": abs,
        "A > c": lambda A: A > 0.5,
        "mean": lambda A: A.mean(),
        "mean of rows": lambda A: A.mean(axis=1),
        "mean of columns": lambda A: A.mean(axis=0),
        "max": lambda A: A.max(),
        "max of rows": lambda A: A.max(axis=1),
        "min of columns": lambda A: A.min(axis=0),
        "argmax of rows": lambda A: A.argmax(axis=1),
        "tocsc": lambda A: A.tocsc(),
        "tocoo": lambda A: A.tocoo(),
    }
    if rows == cols:
        alike["A + A.T"] = lambda A: A + A.T
    A, T = ts.asmatrix(S), S[rng.permutation(rows)]
    B, zeroed = ts.asmatrix(T), sp.csr_array((S.data * (S.data > 0), S.indices, S.indptr), S.shape)
    calls: dict[str, tuple[Callable[[], object], Callable[[], object]]]
    calls = {name: (partial(operation, A), partial(operation, S)) for name, operation in alike.items()}
    corner = S[: max(_DENSE_CELLS // cols, 1)]
    dense, diagonal = corner.toarray(), rng.random(rows)
    return calls | {
        "A + B": (lambda: A + B, lambda: S + T),
        "multiply by B": (lambda: A.multiply(B), lambda: S.multiply(T)),
        "A != B": (lambda: A != B, lambda: S != T),
        "triu": (lambda: ts.triu(A), lambda: sp.triu(S)),
        "eliminate_zeros": (ts.asmatrix(zeroed).eliminate_zeros, partial(_without_zeros, zeroed)),
        "vstack": (lambda: ts.vstack([A, B]), lambda: sp.vstack([S, T])),
        "hstack": (lambda: ts.hstack([A, B]), lambda: sp.hstack([S, T])),
        "toarray": (ts.asmatrix(corner).toarray, corner.toarray),
        "from_dense": (lambda: ts.from_dense(dense), lambda: sp.csr_array(dense)),
        "diags": (lambda: ts.diags(diagonal), lambda: sp.diags_array(diagonal, format="csr")),
    }


def _without_zeros(S: sp.csr_array) -> sp.csr_array:
    """SciPy's method works in place, so it needs a copy to leave its operand as ours does."""
    copy = S.copy()
    copy.eliminate_zeros()
    return copy


def agree(found: Any, expected: Any) -> bool:
    """Whether two numbers, arrays or matrices are equal to rounding."""
    if hasattr(found, "tocsr"):
        ours, theirs = (each.tocsr().astype(np.float64) for each in (found, expected))
        return bool(ours.shape == theirs.shape and abs(ours - theirs).max() <= 1e-3 * abs(theirs).max())
    expected = expected.toarray() if hasattr(expected, "toarray") else expected
    return bool(np.abs(found - np.reshape(expected, np.shape(found))).max() <= 1e-3 * np.abs(expected).max() + 1e-7)
