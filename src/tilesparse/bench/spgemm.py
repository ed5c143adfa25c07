"""SpGEMM against its peers: its time, that of its numeric half, and its memory."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from tilesparse.api.matrix.construct import asmatrix
from tilesparse.api.products.spgemm import plan_spgemm, spgemm
from tilesparse.api.settings import release_memory
from tilesparse.api.structure.selection import slice_rows
from tilesparse.bench.peers import Forms, Peers
from tilesparse.bench.races import Race, finished, run_race
from tilesparse.bench.settings import Settings
from tilesparse.bench.spgemm_peers import as_scipy, spgemm_forms
from tilesparse.bench.spmm import canonical_structure
from tilesparse.harness.memory import peak_bytes
from tilesparse.harness.operands import random_array, to_framework
from tilesparse.harness.reference import WrongResultError
from tilesparse.harness.sources import Source
from tilesparse.harness.sparse_reference import check_product, rows_of
from tilesparse.runtime.progress import step

_CHECKED_ROWS, _AGREEMENT = 200, 1e-3
# A peer whose first call takes so many times the quickest one's, and this long, is not timed again.
_FAR_BEHIND, _LONG_SECONDS = 2, 2.0


def measure(source: Source, settings: Settings, peers: Peers) -> Race:
    """A A, or for a rectangular matrix the smaller of its two products with its transpose."""
    indptr, indices, shape = canonical_structure(source)
    given = sp.csr_array((random_array((len(indices),), settings.dtype, seed=0), indices, indptr), shape=shape)
    left, right = (
        (given, given) if shape[0] == shape[1] else (given, given.T.tocsr())[:: 1 if shape[0] < shape[1] else -1]
    )
    framework = "numpy" if settings.backend == "cpu" else "torch"
    with step(source.name):
        a, b = (asmatrix(each).to(settings.device, framework=framework) for each in (left, right))
        values = (to_framework(each.data, framework, settings.dtype, settings.device) for each in (left, right))
        symbolic = plan_spgemm(a, b)
        ours: Forms = {"full": partial(spgemm, a, b), "numeric": partial(symbolic, *values)}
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


def _first_calls(
    name: str, left: Any, right: Any, ours: Forms, theirs: dict[str, Forms]
) -> dict[str, dict[str, float]]:
    """Check a sample of rows, with the longest, and warm up. Returns the time of each peer's forms that could run."""
    drawn = np.random.default_rng(0).integers(left.shape[0], size=_CHECKED_ROWS)
    rows = np.union1d(drawn, [np.diff(left.indptr).argmax()])
    for key, call in ours.items():
        try:
            check_product(left[rows], right, sample := rows_of(slice_rows(call(), rows)[0]), left.dtype.name)
        except WrongResultError as error:
            raise WrongResultError(f"{name} ({key}), among a sample of its rows: {error}") from None
    times: dict[str, dict[str, float]] = {}
    for peer, forms in theirs.items():
        for form, call in forms.items():
            started = time.perf_counter()
            try:
                found = call()
            except (MemoryError, RuntimeError):
                continue
            times.setdefault(peer, {})[form] = time.perf_counter() - started
            found = as_scipy(found, (left.shape[0], right.shape[1]))[rows]
            if abs(found - sample).max() > _AGREEMENT * abs(sample).max():
                raise WrongResultError(f"{name}: the results of {peer} ({form}) and of ours differ")
    if not times:
        raise ValueError(f"no peer can take the product of {name}")
    return times
