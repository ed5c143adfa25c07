"""SpGEMM against its peers: its time, that of its numeric phase, and its memory."""

from dataclasses import replace
from functools import partial

import scipy.sparse as sp

from tilesparse import SparseMatrix, asmatrix, plan_spgemm, release_memory, slice_rows, spgemm
from tilesparse.cli.bench.peers import Peers
from tilesparse.cli.bench.peers.catalog import spgemm_forms
from tilesparse.cli.bench.peers.spgemm import as_scipy
from tilesparse.cli.bench.problem import Problem, rows_to_check
from tilesparse.cli.bench.races import Contenders, Race, run_race
from tilesparse.cli.bench.settings import Settings
from tilesparse.cli.harness.memory import peak_bytes
from tilesparse.cli.harness.operands import to_framework
from tilesparse.cli.harness.reference import WrongResultError
from tilesparse.cli.harness.sparse_reference import check_product, rows_of
from tilesparse.runtime.progress import step

_CHECKED_ROWS, _AGREEMENT = 200, 1e-3
# A peer whose first call takes this many times the quickest one's, and this long, is not timed again.
_FAR_BEHIND, _LONG_SECONDS = 2, 2.0


def measure(problem: Problem, settings: Settings, peers: Peers) -> Race:
    """Time the whole product and its numeric phase."""
    left, right = _factors(problem.to_scipy())
    framework, device = settings.framework, settings.device
    with step(problem.name):
        a, b = (asmatrix(each).to(device, framework=framework) for each in (left, right))
        values = (to_framework(each.data, framework, settings.dtype, device) for each in (left, right))
        symbolic = plan_spgemm(a, b)
        ours = {"full": partial(spgemm, a, b), "numeric": partial(symbolic, *values)}
        contenders = Contenders(ours, spgemm_forms(peers, left, right, device))
        first_times = _check(problem.name, left, right, contenders)
        behind = {} if settings.on_cuda else _far_behind(first_times)  # CuPy's first call compiles its kernels.
        contenders.peers = {peer: forms for peer, forms in contenders.peers.items() if peer not in behind}
        race = run_race(problem.name, "spgemm", contenders, settings)
        nbytes = symbolic.nnz * (4 + left.dtype.itemsize) + 8 * (left.shape[0] + 1)
        sizes = {"result": nbytes, "memory beyond": max(peak_bytes(ours["full"], framework, device) - nbytes, 0)}
        release_memory()
    return replace(race, peers=race.peers | behind, shape=problem.shape, nnz=left.nnz, sizes=sizes)


def _factors(matrix: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
    """A A, or for a rectangular matrix the smaller of its two products with its transpose."""
    rows, cols = matrix.shape
    if rows == cols:
        return matrix, matrix
    return (matrix, matrix.T.tocsr()) if rows < cols else (matrix.T.tocsr(), matrix)


def _check(name: str, left: sp.csr_array, right: sp.csr_array, contenders: Contenders) -> dict[str, float]:
    """`Contenders.check` on a sample of rows. A peer need not keep the entries whose terms cancel."""
    rows = rows_to_check(left.indptr, _CHECKED_ROWS)
    expected = left[rows] @ right

    def verify_ours(result: SparseMatrix) -> None:
        check_product(left[rows], right, rows_of(slice_rows(result, rows)[0]), left.dtype.name)

    def verify_peer(result: object) -> None:
        found = as_scipy(result, (left.shape[0], right.shape[1]))[rows]
        if not abs(found - expected).max() <= _AGREEMENT * abs(expected).max():
            raise WrongResultError("the result is wrong")

    return contenders.check(f"{name}, among a sample of its rows", verify_ours, verify_peer)


def _far_behind(first_times: dict[str, float]) -> dict[str, float]:
    limit = max(_FAR_BEHIND * min(first_times.values(), default=0), _LONG_SECONDS)
    return {peer: seconds for peer, seconds in first_times.items() if seconds > limit}
