"""The SpMM and SpMV of other libraries, each in every form that is ever its quickest."""

import importlib.metadata
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tilesparse.bench import mkl
from tilesparse.formats.csr import Array
from tilesparse.harness.operands import aligned_empty, to_framework

Call = Callable[[], Any]
Forms = dict[str, Call]


class Problem(NamedTuple):
    """What every contender multiplies: CSR with sorted rows and the narrowest indices, and an operand."""

    indptr: Array
    indices: Array
    values: Array
    operand: Array
    dtype: str
    kind: str = "random"  # or "pattern", whose values are ones, or "gcn", whose values are products of `gcn_scales`


def gcn_scales(indptr: Array, indices: Array, cols: int) -> tuple[Array, Array]:
    """One over the root of each row's and each column's count of entries."""
    return np.diff(indptr).clip(1) ** -0.5, np.bincount(indices, minlength=cols).clip(1) ** -0.5


@dataclass(frozen=True)
class Peers:
    """The peers that can run here, with their versions, and why the others cannot."""

    versions: dict[str, str]
    absent: dict[str, str]

    @property
    def has_torch(self) -> bool:
        return "embedding_bag" in self.versions

    def prepare(self, problem: Problem) -> dict[str, Forms]:
        """Each peer's ways to take the product. They share one operand, aligned and in huge pages."""
        if self.has_torch:
            operand = to_framework(problem.operand, "torch", problem.dtype)
        else:
            operand = aligned_empty(problem.operand.shape, problem.operand.dtype)
            operand[...] = problem.operand
        names = [name for name in self.versions if operand.ndim == 2 or name != "embedding_bag"]
        return {name: _FORMS[name](problem, operand) for name in names}


def load_peers(dtype: str, threads: int, *, unweighted: bool = False) -> Peers:
    """Import the peers that are installed and have `dtype`, and give each `threads` threads. DGL is for sums alone."""
    absent = {}
    try:
        import torch

        torch.set_num_threads(threads)
    except ImportError:
        absent = dict.fromkeys(("torch.sparse", "embedding_bag"), "not installed")
    try:
        mkl.library().MKL_Set_Num_Threads(threads)
    except ImportError:
        absent["mkl"] = "not installed"
    except OSError as error:
        absent["mkl"] = str(error)
    if dtype not in ("float32", "float64"):
        absent |= dict.fromkeys(("scipy", "mkl"), f"has no {dtype}")
    packages = {"scipy": "scipy", "torch.sparse": "torch", "embedding_bag": "torch", "mkl": "mkl"}
    versions = {name: importlib.metadata.version(package) for name, package in packages.items() if name not in absent}
    if unweighted and "embedding_bag" in versions:
        from tilesparse.bench.message_peers import load_message_peers

        found = load_message_peers(threads, ("dgl",))
        versions |= {name: version for name, version in found.versions.items() if name == "dgl"}
        absent |= found.absent
    return Peers(versions, absent)


def scipy_forms(problem: Problem, operand: Any) -> Forms:
    """SciPy has one form, on one thread."""
    shape = (len(problem.indptr) - 1, len(operand))
    matrix = sp.csr_array((problem.values, problem.indices, problem.indptr), shape=shape)
    return {"csr_array": partial(matrix.__matmul__, np.asarray(operand))}


def _mkl_forms(problem: Problem, operand: Any) -> Forms:
    if problem.indices.dtype != np.int32:
        return {}
    if operand.ndim == 1:  # Optimising may choose a format that is slower.
        matrices = {"inspector-executor": 1, "plain": None}.items()
        return {
            form: partial(mkl.MklMatrix(*problem[:3], len(operand), width).times_vector, np.asarray(operand))
            for form, width in matrices
        }
    matrix = mkl.MklMatrix(problem.indptr, problem.indices, problem.values, *operand.shape)
    return {"inspector-executor": partial(matrix.times, np.asarray(operand))}


def csr_tensor(indptr: Any, indices: Any, values: Any, shape: tuple[int, int]) -> Any:
    """PyTorch's matrix over these tensors."""
    import torch

    with warnings.catch_warnings(action="ignore"):  # PyTorch announces that CSR is in beta.
        return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)


def _torch_sparse_forms(problem: Problem, operand: Any) -> Forms:
    import torch

    def addmm(matrix: Any) -> Any:
        """The kernel behind `matrix @ operand`, which would first fill its result with zeros."""
        result = torch.empty(matrix.shape[0], operand.shape[1], dtype=operand.dtype)
        return torch.addmm(result, matrix, operand, beta=0, out=result)

    forms: Forms = {}
    for index_type, (indptr, indices, values) in _as_tensors(problem).items():
        matrix = csr_tensor(indptr, indices, values, (len(indptr) - 1, len(operand)))
        if operand.ndim == 1:
            forms[f"mv, {index_type}"] = partial(torch.mv, matrix, operand)
            continue
        forms[f"mm with reduce, {index_type}"] = partial(torch.sparse.mm, matrix, operand, "sum")
        if problem.dtype in ("float32", "float64") and index_type == problem.indices.dtype.name:
            forms[f"addmm, {index_type}"] = partial(addmm, matrix)
    return forms


def _embedding_bag_forms(problem: Problem, operand: Any) -> Forms:
    import torch

    bag = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    forms: Forms = {}
    for index_type, (indptr, indices, values) in _as_tensors(problem).items():
        forms[index_type] = partial(bag, indices, operand, indptr, per_sample_weights=values)
        if problem.kind != "random":
            forms[f"unweighted, {index_type}"] = _from_sum(problem, operand, partial(bag, indices, offsets=indptr))
    return forms


def _dgl_forms(problem: Problem, operand: Any) -> Forms:
    from tilesparse.bench.message_peers import forms_of

    sums = forms_of("dgl", "sum", problem.indptr, problem.indices, (len(problem.indptr) - 1, len(operand)))
    return {form: _from_sum(problem, operand, unweighted) for form, unweighted in sums.items()}


def _from_sum(problem: Problem, operand: Any, unweighted: Callable[[Any], Any]) -> Call:
    """The product by a sum without weights, which for GCN stands between two scalings."""
    if problem.kind == "pattern":
        return partial(unweighted, operand)
    by_row, by_col = (
        operand.new_tensor(scale)[:, None] for scale in gcn_scales(problem.indptr, problem.indices, len(operand))
    )
    return lambda: unweighted(operand * by_col).mul_(by_row)


def _as_tensors(problem: Problem) -> dict[str, tuple[Any, Any, Any]]:
    """The matrix's arrays as tensors, with each index type that can hold it."""
    import torch

    values = torch.from_numpy(problem.values).to(getattr(torch, problem.dtype))
    indptr, indices = torch.from_numpy(problem.indptr), torch.from_numpy(problem.indices)
    return {
        problem.indices.dtype.name: (indptr, indices, values),
        "int64": (indptr.long(), indices.long(), values),
    }


_FORMS = {
    "scipy": scipy_forms,
    "torch.sparse": _torch_sparse_forms,
    "embedding_bag": _embedding_bag_forms,
    "mkl": _mkl_forms,
    "dgl": _dgl_forms,
}
