"""SpGEMM against its peers: its time, that of its numeric half, and its memory."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from tilesparse.api.construct import asmatrix
from tilesparse.api.selection import slice_rows
from tilesparse.api.settings import release_memory
from tilesparse.api.spgemm import plan_spgemm, spgemm
from tilesparse.bench.memory import peak_bytes
from tilesparse.bench.operands import random_array, to_framework
from tilesparse.bench.peers import Forms, Peers
from tilesparse.bench.races import Race, finished, run_race
from tilesparse.bench.reference import WrongResultError
from tilesparse.bench.settings import Settings
from tilesparse.bench.sources import Source
from tilesparse.bench.sparse_reference import check_product, rows_of
from tilesparse.bench.spgemm_peers import as_scipy, spgemm_forms
from tilesparse.bench.spmm import canonical_structure
from tilesparse.runtime.progress import step

_CHECKED_ROWS = 200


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
        theirs = {
            peer: finished(forms, settings.device)
            for peer, forms in _checked(source.name, left, right, ours, theirs).items()
        }
        found = run_race(source.name, "spgemm", finished(ours, settings.device), theirs, settings)
        nbytes = symbolic.nnz * (4 + given.dtype.itemsize) + 8 * (left.shape[0] + 1)
        beyond = peak_bytes(ours["full"], framework, settings.device) - nbytes
        release_memory()
    figures = {"full over numeric": found.ours["full"] / found.ours["numeric"]}
    return replace(found, sizes={"result": nbytes, "memory beyond": max(beyond, 0)}, figures=figures)


def _checked(name: str, left: Any, right: Any, ours: Forms, theirs: dict[str, Forms]) -> dict[str, Forms]:
    """Check a sample of rows, with the longest, and warm up. Returns the peers' forms that could run."""
    drawn = np.random.default_rng(0).integers(left.shape[0], size=_CHECKED_ROWS)
    rows, kept = (
        np.union1d(drawn, [np.diff(left.indptr).argmax()]),
        {peer: dict(forms) for peer, forms in theirs.items()},
    )
    for key, call in ours.items():
        try:
            check_product(left[rows], right, sample := rows_of(slice_rows(call(), rows)[0]), left.dtype.name)
        except WrongResultError as error:
            raise WrongResultError(f"{name} ({key}), among a sample of its rows: {error}") from None
    for peer, forms in theirs.items():
        for form, call in forms.items():
            try:
                found = as_scipy(call(), (left.shape[0], right.shape[1]))[rows]
            except (MemoryError, RuntimeError):
                del kept[peer][form]
                continue
            if abs(found - sample).max() > 1e-3 * abs(sample).max():
                raise WrongResultError(f"{name}: the results of {peer} ({form}) and of ours differ")
    if not any(kept.values()):
        raise ValueError(f"no peer can take the product of {name}")
    return {peer: forms for peer, forms in kept.items() if forms}
