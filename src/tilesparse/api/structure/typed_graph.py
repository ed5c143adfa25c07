"""The arguments of `sample_neighbors`, checked and arranged by node type and edge type."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar, cast

import numpy as np

from tilesparse.api.checks.arguments import check_count
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.structure.csr_view import CsrView, Reader
from tilesparse.api.types import Ids, Numbers
from tilesparse.formats.csr import Array
from tilesparse.formats.sampling import BATCH_SHIFT, EVERY_ENTRY, SHARE_BITS, Deadlines, Fanout, Graph
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import has_float64
from tilesparse.ops.sample_neighbors import Relation
from tilesparse.runtime.limits import MAX_DIMENSION

EdgeType = tuple[str, str, str]  # the node type of the columns, a name, and the node type of the rows
K = TypeVar("K")
V = TypeVar("V")

# The types of a graph that is given as one matrix.
_NODE = ""
_EDGE = _NODE, "", _NODE


class TypedGraph:
    """The `graphs` by edge type, and the `sizes` of the node types. A graph without types has one of each."""

    def __init__(
        self,
        A: MatrixLike | CsrView | Mapping[EdgeType, MatrixLike | CsrView],
        start: Ids | Mapping[str, Ids],
        node_times: Numbers | Mapping[str, Numbers] | None,
    ) -> None:
        self.has_types = _is_by_type(A)
        matrices: Mapping[EdgeType, MatrixLike | CsrView] = self._by_type(A, "A", _EDGE)
        given = {kind: each if isinstance(each, CsrView) else asmatrix(each) for kind, each in matrices.items()}
        self._start: Mapping[str, Ids] = self._by_type(start, "start", _NODE)
        if not (given or self._start):
            raise ValueError("A and start must not both be empty")
        like = next(iter(given.values())) if given else CsrView([], next(iter(self._start.values())))
        self.reader = reader = Reader(like)
        self.graphs: dict[EdgeType, Graph] = {}
        sizes = dict.fromkeys(self._start, -1)
        for kind, each in given.items():
            if not (isinstance(kind, tuple) and len(kind) == 3):
                raise TypeError(f"the keys of A must be (source type, name, destination type), got {kind!r}")
            graph = self.graphs[kind] = reader.graph(each, self.name("A", kind))
            sizes[kind[2]] = max(sizes.get(kind[2], -1), graph.indptr.shape[0] - 1)
            sizes[kind[0]] = max(sizes.get(kind[0], -1), -1 if isinstance(each, CsrView) else graph.cols)
        for kind, each in given.items():
            if not isinstance(each, CsrView) and each.shape != (shape := (sizes[kind[2]], sizes[kind[0]])):
                expected = f"have shape {shape}, to agree with the other types" if self.has_types else "be square"
                raise ValueError(f"{self.name('A', kind)} must {expected}, got shape {each.shape}")
        self._node_times: dict[str, Array] = {}
        all_times: Mapping[str, Numbers] = self._by_type(node_times, "node_times", _NODE, sizes)
        for node_type, numbers in all_times.items():
            count = None if sizes[node_type] < 0 else sizes[node_type]
            times = self._node_times[node_type] = self._times(numbers, self.name("node_times", node_type), count)
            sizes[node_type] = min(times.shape[0], MAX_DIMENSION)
        # Nothing limits the ids of a type that is only ever the columns of views.
        self.sizes = {kind: MAX_DIMENSION if size < 0 else size for kind, size in sizes.items()}

    def name(self, argument: str, kind: str | EdgeType) -> str:
        """An argument's array for one type, as an error calls it."""
        return argument + _subscript(kind) if self.has_types else argument

    def start_ids(self) -> dict[str, Tensor]:
        ids = self.reader.ids
        return {kind: ids(given, self.name("start", kind), self.sizes[kind]) for kind, given in self._start.items()}

    def start_keys(self, starts: dict[str, Tensor], batch: Ids | Mapping[str, Ids] | None) -> dict[str, Tensor]:
        """The keys of the start nodes in disjoint subgraphs."""
        given: Mapping[str, Ids] = self._by_type(batch, "batch", _NODE, starts)
        keys, done = {}, 0
        for kind, ids in starts.items():
            count = ids.shape[0]
            if batch is not None:
                name = self.name("batch", kind)
                numbers = self.reader.ids(given.get(kind, []), name, MAX_DIMENSION)
                _check_length(numbers, name, count)
            if count:
                numbers = self.reader.on.vectors.arange(count) + done if batch is None else numbers
                keys[kind], done = ids + numbers * 2**BATCH_SHIFT, done + count
        return keys

    def start_times(self, starts: dict[str, Tensor], given: Numbers | Mapping[str, Numbers] | None) -> Array:
        """The time of each disjoint subgraph, in int64 or in the widest float type."""
        by_type: Mapping[str, Numbers] = self._by_type(given, "start_times", _NODE, starts)
        on, parts = self.reader.on, []
        for kind, ids in starts.items():
            if kind in by_type:
                parts.append(cast(Tensor, self._times(by_type[kind], self.name("start_times", kind), ids.shape[0])))
            elif kind in self._node_times:
                parts.append(on.vectors.gather(self._node_times[kind], ids))
            elif ids.shape[0]:
                raise ValueError(f"{self.name('start_times', kind)} must be given, since the nodes have no node_times")
        element = "int64"
        if any("float" in on.framework.type_name(part) for part in parts):
            element = "float64" if has_float64(on.device) else "float32"
        return cast(
            Array, on.vectors.concatenate([on.framework.cast(part, element) for part in parts or [on.vectors.zeros(0)]])
        )

    def relations(
        self,
        fanouts: Sequence[float] | Mapping[EdgeType, Sequence[float]],
        replace: bool,
        weights: Numbers | Mapping[EdgeType, Numbers] | None,
        entry_times: Numbers | Mapping[EdgeType, Numbers] | None,
        deadlines: Deadlines | None,
    ) -> tuple[list[Relation], int]:
        """The edge types with their rules, and the number of hops."""
        if _is_by_type(fanouts):
            by_type = self._by_type(fanouts, "fanouts", _EDGE, self.graphs)
            draws = {kind: _fanouts(each, replace) for kind, each in by_type.items()}
            hops = max(map(len, draws.values()), default=0)
            if any(len(each) != hops for each in draws.values()):
                raise ValueError(f"fanouts must have the same number of hops for every edge type, got {fanouts}")
        else:
            shared = _fanouts(cast("Sequence[float]", fanouts), replace)
            draws, hops = dict.fromkeys(self.graphs, shared), len(shared)
        all_weights: Mapping[EdgeType, Numbers] = self._by_type(weights, "weights", _EDGE, self.graphs)
        all_times: Mapping[EdgeType, Numbers] = self._by_type(entry_times, "entry_times", _EDGE, self.graphs)
        relations, numbers, per_entry = [], {kind: k for k, kind in enumerate(self.sizes)}, self.reader.per_entry
        for kind, bare in self.graphs.items():
            graph = Graph(
                *bare[:3],
                self.sizes[kind[0]],
                per_entry(all_weights[kind], self.name("weights", kind), bare) if kind in all_weights else None,
                per_entry(all_times[kind], self.name("entry_times", kind), bare) if kind in all_times else None,
                self._node_times.get(kind[0]),
            )
            own = deadlines if kind in all_times or kind[0] in self._node_times else None
            relations.append(Relation(graph, numbers[kind[2]], numbers[kind[0]], draws.get(kind) or [None] * hops, own))
        return relations, hops

    def _by_type(
        self, given: V | Mapping[K, V] | None, name: str, only: K, known: Collection[K] | None = None
    ) -> Mapping[K, V]:
        """An argument as a dictionary, whose keys must be `known`."""
        if given is None and known is not None:
            return {}
        if _is_by_type(given) != self.has_types:
            expected = "a dictionary by type, as A is" if self.has_types else "no dictionary, since A is none"
            raise TypeError(f"{name} must be {expected}, got {type(given).__name__}")
        if not self.has_types:
            return {only: cast(V, given)}
        by_type = cast("Mapping[K, V]", given)
        for kind in () if known is None else by_type:
            if kind not in cast("Collection[K]", known):
                raise ValueError(f"{name} has the type {kind!r}, which is none of {list(known or ())}")
        return by_type

    def _times(self, given: Numbers, name: str, count: int | None) -> Array:
        times = self.reader.vector(given, name, real=True)
        if count is not None:
            _check_length(times, name, count)
        return times


@functools.lru_cache(1024)
def _subscript(kind: str | EdgeType) -> str:
    return f"[{kind!r}]"


def _is_by_type(given: object) -> bool:
    """SciPy's dictionary of keys is a mapping too, and has a shape."""
    return type(given) is dict or (not hasattr(given, "shape") and isinstance(given, Mapping))


def _check_length(vector: Tensor, name: str, count: int) -> None:
    if vector.shape[0] != count:
        raise ValueError(f"{name} must have shape ({count},), one for each node, got {tuple(vector.shape)}")


def _fanouts(given: Sequence[float], replace: bool) -> list[Fanout | None]:
    if not isinstance(given, list | tuple | range) and getattr(given, "ndim", None) != 1:
        raise TypeError(f"fanouts must be a list with a number for each hop, got {given!r}")
    return [_fanout(each, replace) for each in (given.tolist() if hasattr(given, "tolist") else given)]


@functools.lru_cache(256, typed=True)
def _fanout(given: float, replace: bool) -> Fanout | None:
    if isinstance(given, float | np.floating):
        if not 0 < given <= 1:
            raise ValueError(f"a fanout that is a float must be a share above 0 and at most 1, got {given}")
        return Fanout(0, max(int(float(given) * 2**SHARE_BITS), 1), replace)
    count = check_count(given, "a fanout", -1, 2**60)
    return Fanout(count, 0, replace) if count > 0 else EVERY_ENTRY if count else None
