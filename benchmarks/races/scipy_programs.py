"""What a SciPy program gains: single products of `wrap(S)`, scikit-learn's fits, and top-k against sparse_dot_topn."""

import dataclasses
import importlib
import importlib.metadata
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np
import scipy.sparse as sp

import tilesparse as ts
from benchmarks.races.everyday import agree
from benchmarks.settings import Settings
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.common.sources import Source
from tilesparse.cli.harness.operands import random_array
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.scipy import wrap

_COMPONENTS, _CLASSES, _ROUNDS, _TOP = 32, 8, 20, 10
_MOST_PRODUCTS = 2 * 10**8  # in a top-k product, which takes only the first rows if all would make more


def load_peers(*distributions: str) -> Peers:
    """SciPy, and these, which must be installed."""
    try:
        return Peers({name: importlib.metadata.version(name) for name in ("scipy", *distributions)}, {})
    except importlib.metadata.PackageNotFoundError as error:
        raise ValueError(f"this benchmark needs a peer: pip install {error.name}") from None


def _race(
    source: Source, name: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object], settings: Settings
) -> Race:
    if not agree(ours(), theirs()):
        raise WrongResultError(f"{source.name}, {name}: the results of {peer} and of ours differ")
    return run_race(source.name, name, Contenders({"ours": ours}, {peer: {"csr": theirs}}), settings)


def measure_products(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Each call wraps the matrix anew, and a width of 1 is a vector."""
    S = load_problem(source, settings.dtype).to_scipy()

    def races(width: int) -> Iterator[Race]:
        X, Y = (random_array((size, width) if width > 1 else (size,), settings.dtype, seed=1) for size in S.shape[::-1])
        yield _race(source, f"S @ X, width {width}", lambda: wrap(S) @ X, "scipy", lambda: S @ X, settings)
        yield _race(source, f"S.T @ X, width {width}", lambda: wrap(S).T @ Y, "scipy", lambda: S.T @ Y, settings)

    for width in settings.widths:
        yield from races(width)


def measure_fits(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Whole fits of a fixed number of rounds. Each gives one number that rounding hardly changes, to be compared."""
    decomposition, linear = (importlib.import_module(f"sklearn.{name}") for name in ("decomposition", "linear_model"))
    S = abs(load_problem(source, settings.dtype).to_scipy())
    labels = (S @ random_array((S.shape[1], _CLASSES), settings.dtype, seed=1)).argmax(axis=1)
    nmf = decomposition.NMF(_COMPONENTS, init="random", random_state=0, max_iter=_ROUNDS, tol=0)
    fits: dict[str, Callable[[object], object]] = {
        "TruncatedSVD": lambda X: decomposition.TruncatedSVD(_COMPONENTS, random_state=0).fit(X).singular_values_[0],
        "NMF": lambda X: nmf.fit(X).reconstruction_err_,
        "LogisticRegression": lambda X: linear.LogisticRegression(max_iter=_ROUNDS, tol=0).fit(X, labels).n_iter_[0],
    }
    for name, fit in fits.items():
        with warnings.catch_warnings(action="ignore"):  # that a fit has not converged
            race = _race(source, name, partial(fit, wrap(S)), "scikit-learn", partial(fit, S), settings)
            shares = {"products' share, SciPy": _share(fit, S), "products' share, ours": _share(fit, wrap(S))}
        yield dataclasses.replace(race, figures=shares)


def _share(fit: Callable[[object], object], X: sp.csr_array | sp.csc_array | sp.csr_matrix | sp.csc_matrix) -> float:
    """The part of a fit's time that `@` takes."""
    spent = []

    def timed(product: Callable[[object, object], object]) -> Callable[[object, object], object]:
        def call(matrix: object, other: object) -> object:
            start = time.perf_counter()
            result = product(matrix, other)
            spent.append(time.perf_counter() - start)
            return result

        return call

    with ExitStack() as patches:
        for kind, name in itertools.product((type(X), type(X.T)), ("__matmul__", "__rmatmul__")):
            patches.enter_context(mock.patch.object(kind, name, timed(getattr(kind, name))))
        start = time.perf_counter()
        fit(X)
        return sum(spent) / (time.perf_counter() - start)


def measure_top_k(source: Source, settings: Settings, peers: Peers) -> Iterator[Race]:
    """Each row's most similar rows. Both sides get SciPy's arrays, and the transpose already compressed."""
    peer, S = importlib.import_module("sparse_dot_topn"), abs(load_problem(source, settings.dtype).to_scipy())
    B = sp.csr_matrix(S.T)
    products = np.append(0, np.cumsum(np.diff(B.indptr)[S.indices]))[S.indptr]
    A = sp.csr_matrix(S[: max(int(products.searchsorted(_MOST_PRODUCTS)) - 1, 1)])
    theirs = partial(peer.sp_matmul_topn, A, B, _TOP, n_threads=ts.get_num_threads())
    ours = partial(ts.spgemm, A, B, top_k=_TOP)
    if not agree(ours().sum(axis=1), np.asarray(theirs().sum(axis=1))):  # Rounding may choose between equal values.
        raise WrongResultError(f"{source.name}: the results of sparse_dot_topn and of ours differ")
    yield run_race(
        source.name, f"top {_TOP}", Contenders({"ours": ours}, {"sparse_dot_topn": {"csr": theirs}}), settings
    )
