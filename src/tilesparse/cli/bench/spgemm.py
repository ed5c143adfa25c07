"""SpGEMM against its peers: its time, that of its numeric half, and its memory."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import scipy.sparse as sp

from tilesparse import SparseMatrix, asmatrix, plan_spgemm, release_memory, slice_rows, spgemm
from tilesparse.cli.bench.peers import Forms, Peers
from tilesparse.cli.bench.peers.spgemm import as_scipy, spgemm_forms
from tilesparse.cli.bench.problem import canonical_structure, rows_to_check
from tilesparse.cli.bench.races import Race, finished, run_race
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.memory import peak_bytes
from tilesparse.cli.harness.operands import random_array, to_framework
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.cli.harness.sparse_reference import check_product, rows_of
from tilesparse.frameworks import FrameworkName
from tilesparse.runtime.progress import step

_CHECKED_ROWS, _AGREEMENT = 200, 1e-3
# A peer whose first call takes this many times the quickest one's, and this long, is not timed again.
_FAR_BEHIND, _LONG_SECONDS = 2, 2.0

_Products = dict[str, Callable[[], SparseMatrix]]


def measure(source: Source, settings: Settings, peers: Peers) -> Race:
    """Give the matrix random values, and time the whole product and its numeric half."""
    indptr, indices, shape = canonical_structure(source)
    given = sp.csr_array((random_array((len(indices),), settings.dtype, seed=0), indices, indptr), shape=shape)
    left, right = _factors(given)
    framework: FrameworkName = "numpy" if settings.backend == "cpu" else "torch"
    with step(source.name):
        a, b = (asmatrix(each).to(settings.device, framework=framework) for each in (left, right))
        values = (to_framework(each.data, framework, settings.dtype, settings.device) for each in (left, right))
        symbolic = plan_spgemm(a, b)
        ours: _Products = {"full": partial(spgemm, a, b), "numeric": partial(symbolic, *values)}
        theirs = {peer: spgemm_forms(peer, left, right, settings.device) for peer in peers.versions}
        firsts = _first_calls(source.name, left, right, ours, theirs)
        limit = max(_FAR_BEHIND * min(min(each.values()) for each in firsts.values()), _LONG_SECONDS)
        behind = {peer: min(each.values()) for peer, each in firsts.items() if min(each.values()) > limit}
        racing = {
            peer: finished({form: theirs[peer][form] for form in forms}, settings.device)
            for peer, forms in firsts.items()
            if peer not in behind
        }
        found = run_race(source.name, "spgemm", finished(ours, settings.device), racing, settings)
        nbytes = symbolic.nnz * (4 + given.dtype.itemsize) + 8 * (left.shape[0] + 1)
        beyond = peak_bytes(ours["full"], framework, settings.device) - nbytes
        release_memory()
    figures = {"full over numeric": found.ours["full"] / found.ours["numeric"]}
    return replace(
        found, peers=found.peers | behind, sizes={"result": nbytes, "memory beyond": max(beyond, 0)}, figures=figures
    )


def _factors(matrix: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """A A, or for a rectangular matrix the smaller of its two products with its transpose."""
    rows, cols = matrix.shape
    if rows == cols:
        return matrix, matrix
    return (matrix, matrix.T.tocsr()) if rows < cols else (matrix.T.tocsr(), matrix)


def _first_calls(
    name: str, left: sp.csr_array, right: sp.csr_array, ours: _Products, theirs: dict[str, Forms]
) -> dict[str, dict[str, float]]:
    """Check a sample of rows, with the longest, and warm up. Returns the time of each peer's forms that could run."""
    rows = rows_to_check(left.indptr, _CHECKED_ROWS)
    for key, call in ours.items():
        try:
            check_product(left[rows], right, sample := rows_of(slice_rows(call(), rows)[0]), left.dtype.name)
        except WrongResultError as error:
            raise WrongResultError(f"{name} ({key}), among a sample of its rows: {error}") from None
    times: dict[str, dict[str, float]] = {}
    for peer, forms in theirs.items():
        for form, multiply in forms.items():
            started = time.perf_counter()
            try:
                result = multiply()
            except (MemoryError, RuntimeError):
                continue
            times.setdefault(peer, {})[form] = time.perf_counter() - started
            found = as_scipy(result, (left.shape[0], right.shape[1]))[rows]
            del result  # so that two peers' results are never held at once
            if abs(found - sample).max() > _AGREEMENT * abs(sample).max():
                raise WrongResultError(f"{name}: the results of {peer} ({form}) and of ours differ")
    if not times:
        raise ValueError(f"no peer can take the product of {name}")
    return times
