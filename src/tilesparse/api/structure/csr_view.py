"""Compressed rows that are read in place, and how walks and neighbour sampling take their arguments."""

import math
from typing import NamedTuple, cast

import numpy as np

from tilesparse.api.checks.arguments import integers
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.csr import Array
from tilesparse.formats.sampling import Graph
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named, framework_of
from tilesparse.frameworks.adapter import HALF_TYPES, REAL_TYPES, has_float64
from tilesparse.ops.executor import HOST
from tilesparse.ops.structure import check_per_entry
from tilesparse.runtime.limits import MAX_DIMENSION

_USUAL_IDS = frozenset(map(np.dtype, ("int32", "int64")))
_USUAL_NUMBERS = _USUAL_IDS | frozenset(map(np.dtype, ("float32", "float64")))


class CsrView(NamedTuple):
    """A graph's compressed rows, which `random_walk` and `sample_neighbors` read in place.

    Unlike `from_csr`, it copies and checks nothing, so it costs nothing to make and follows later edits of the arrays.
    An operator checks each pointer and index that it meets. An entry's id is its position in `indices`.

    Attributes
    ----------
    indptr : array or tensor of integers, of shape (m + 1,)
        Row `i` has the entries from `indptr[i]` up to `indptr[i + 1]`.
    indices : array or tensor of integers, of shape (nnz,)
        Each entry's column, in any order. Results have its framework, device and integer type.

    Examples
    --------
    >>> ring = ts.CsrView(np.array([0, 1, 2, 3]), np.array([1, 2, 0]))
    >>> ts.random_walk(ring, [0], 4).nodes
    array([[0, 1, 2, 0, 1]])
    """

    indptr: Ids
    indices: Ids


class Reader:
    """The arguments of one call, on the device of its graph. Arrays that are there already are not copied."""

    def __init__(self, like: CsrView | SparseMatrix) -> None:
        if isinstance(like, CsrView):
            framework = framework_of(like.indices)
            indices = framework.accept(like.indices, "A.indices")
            index_type = "int32" if indices.itemsize <= 4 else "int64"
            self.spec = IndexSpec(framework.NAME, index_type, framework.device_of(indices))
        else:
            framework, self.spec = framework_named(like._spec.framework), like._spec
        self.on = self.spec.executor()
        self._framework, self._array_type = framework, type(like.indices) if isinstance(like, CsrView) else None
        is_plain = self.on is HOST and self.spec[1:] == ("int64", "cpu")
        self._wrap = framework.from_numpy if is_plain else None

    def vector(self, given: Ids | Numbers, name: str, *, real: bool = False) -> Array:
        """Integers, or any `real` numbers, none of which is read. Half types are widened."""
        framework = self._framework if type(given) is self._array_type else framework_of(given)
        view = framework.plain_view(cast(Tensor, given)) if self.on is HOST else None
        if view is not None and view.ndim == 1 and view.dtype in (_USUAL_NUMBERS if real else _USUAL_IDS):
            return view
        array = framework.detached(framework.accept(given, name) if real else integers(given, name))
        element, device = framework.type_name(array), framework.device_of(array)
        if array.ndim != 1:
            raise ValueError(f"{name} must be 1-D, got shape {tuple(array.shape)}")
        if device not in ("cpu", self.spec.device):
            raise ValueError(f"{name} must be on the host or on {self.spec.device}, as the graph is, got {device}")
        if not array.shape[0]:
            return cast(Array, self.on.vectors.zeros(0))
        if element not in REAL_TYPES:
            raise TypeError(f"{name} must hold real numbers, got {element}")
        if element in HALF_TYPES or (element == "float64" and not has_float64(self.on.device)):
            array = framework.cast(array, "float32")
        return cast(Array, self.on.fetch(array))

    def per_entry(self, given: Numbers | None, name: str, graph: Graph) -> Array | None:
        if given is None:
            return None
        numbers = self.vector(given, name, real=True)
        check_per_entry(numbers, name, graph.indices.shape[0])
        return numbers

    def ids(self, given: Ids, name: str, bound: int) -> Tensor:
        """A private int64 copy of ids, checked to be below `bound`."""
        ids: Tensor = self.vector(given, name)
        ids = (
            ids.astype(np.int64) if isinstance(ids, np.ndarray) else self.on.framework.copy(self.on.vectors.int64(ids))
        )
        if (at := self.on.structure.first_fault(ids, bound, False)) is not None:
            number = self.on.vectors.item(ids, at)
            raise IndexError(f"{name}[{at}] is {number}, which is out of range: ids are from 0 and below {bound:,}")
        return ids

    def graph(self, A: CsrView | SparseMatrix, name: str) -> Graph:
        """Without weights or times. A view is taken to be square."""
        if isinstance(A, SparseMatrix):
            csr, entry_ids = A._operand.structure.indices(self.on).compressed(A._operand.is_transposed)
            return Graph(csr.indptr, csr.indices, entry_ids, csr.cols)
        indptr, indices = self.vector(A.indptr, name + ".indptr"), self.vector(A.indices, name + ".indices")
        if (rows := indptr.shape[0] - 1) < 0:
            raise ValueError(f"{name}.indptr must have a pointer for each row and one more, got an empty array")
        if rows > MAX_DIMENSION:
            raise ValueError(f"{name} has {rows:,} rows; the limit is {MAX_DIMENSION:,}")
        return Graph(indptr, indices, None, rows)

    def result(self, ids: Tensor, bound: int = 0) -> Tensor:
        """A new int64 array of ids up to `bound`, in the graph's framework and index type."""
        if self._wrap:
            return self._wrap(cast(Array, ids))
        if ids.ndim == 1:
            return cast(Tensor, self.spec.indices(ids, bound, is_fresh=True))
        return self.result(ids.reshape(-1), bound).reshape(ids.shape)

    def error_in(self, graph: Graph, row: int, suffix: str = "") -> Exception:
        """What is wrong with a row that a kernel refused. `suffix` picks the edge type from each argument."""
        v, to_numpy, name = self.on.vectors, self.on.framework.to_numpy, "A" + suffix
        rows, nnz = graph.indptr.shape[0] - 1, graph.indices.shape[0]
        if row >= rows:
            return IndexError(f"node {row} is out of range: {name} has {rows:,} rows")
        first, end = v.item(graph.indptr, row), v.item(graph.indptr, row + 1)
        if not 0 <= first <= end <= nnz:
            return ValueError(f"{name}.indptr must rise within 0 to {nnz:,}, but row {row} runs from {first} to {end}")
        columns = to_numpy(v.slice(graph.indices, first, end))
        for at in np.flatnonzero((columns < 0) | (columns >= graph.cols))[:1]:
            return IndexError(
                f"{name}.indices[{first + at}] is {columns[at]}, "
                f"which is out of range: ids are from 0 and below {graph.cols:,}"
            )
        if graph.weights is not None and end > first:
            entry_ids = v.take(graph.entry_ids, v.arange(end - first) + first)
            weights = to_numpy(v.gather(graph.weights, entry_ids))
            for at in np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[:1]:
                found = f"weights{suffix}[{v.item(entry_ids, int(at))}] is {weights[at]}"
                return ValueError(f"weights must be finite and not negative, but {found}")
        if graph.entry_times is None and graph.col_times is None:
            return ValueError(f"{name} must not change during the call, but row {row} did")
        return ValueError(f"times must be sorted within each row, but those of row {row} of {name} are not")
