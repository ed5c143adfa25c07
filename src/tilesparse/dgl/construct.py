"""Making graphs."""

import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, translated
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graph_parts.shared import open_shared
from tilesparse.dgl.graphs import FORMATS, DGLGraph
from tilesparse.dgl.hints import Canonical, Device, Ids
from tilesparse.dgl.ids import as_tensor, check_distinct, check_idtype, extent
from tilesparse.dgl.random import generator
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import HOMOGENEOUS, PLAIN, Types

if TYPE_CHECKING:
    from scipy.sparse import coo_array, coo_matrix

__all__ = [
    "bipartite_from_scipy",
    "create_block",
    "from_scipy",
    "graph",
    "hetero_from_shared_memory",
    "heterograph",
    "rand_bipartite",
    "rand_graph",
]

# Sources and destinations, a format with its arrays, or a list of pairs.
EdgeData = tuple[Ids, Ids] | tuple[str, Sequence[Ids]] | list[tuple[int, int]]
NodeCounts = Mapping[str, int] | None


class ScipyMatrix(Protocol):
    """One of SciPy's sparse matrices or arrays, in any format."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def tocoo(self) -> "coo_matrix | coo_array": ...


class _Edges(NamedTuple):
    src: Tensor
    dst: Tensor
    extents: tuple[int, int]  # the fewest nodes at each end
    form: str


@translated
def graph(
    data: EdgeData,
    *,
    num_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
    row_sorted: bool = False,
    col_sorted: bool = False,
) -> DGLGraph:
    """A graph of one type from `(sources, destinations)`, or `("coo", those)`, or "csr" or "csc" with three arrays.

    `row_sorted` and `col_sorted` say that the edges are in order by source, and then by destination. That is checked.
    """
    edges = _read(data, idtype)
    steps = (edges.src.diff(), edges.dst.diff()) if row_sorted else ()
    if steps and ((steps[0] < 0) | (col_sorted & (steps[0] == 0) & (steps[1] < 0))).any():
        raise DGLError("the edges are not in the order that row_sorted and col_sorted say")
    return _assemble(HOMOGENEOUS, [edges], [num_nodes], device)


@translated
def heterograph(
    data_dict: Mapping[Canonical, EdgeData],
    num_nodes_dict: NodeCounts = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """A graph from the edges of each `(source type, edge type, destination type)`, given as for `graph`."""
    etypes = _edge_types(data_dict)
    names, counts = _node_types({name for edge in etypes for name in edge[::2]}, num_nodes_dict)
    return _assemble(Types.of(names, etypes), [_read(data_dict[edge], idtype) for edge in etypes], counts, device)


@translated
def create_block(
    data_dict: EdgeData | Mapping[Canonical, EdgeData],
    num_src_nodes: int | NodeCounts = None,
    num_dst_nodes: int | NodeCounts = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
    node_count_check: bool = True,
) -> DGLGraph:
    """One layer of a mini-batch, whose sources and destinations are numbered apart.

    The ids are checked against the numbers of nodes whatever `node_count_check` says.
    """
    del node_count_check
    if not isinstance(data_dict, Mapping):
        data_dict = {PLAIN: data_dict}
    src_by_type, dst_by_type = (
        counts if counts is None or isinstance(counts, Mapping) else {"_N": counts}
        for counts in (num_src_nodes, num_dst_nodes)
    )
    etypes = _edge_types(data_dict)
    sources, src_counts = _node_types({edge[0] for edge in etypes}, src_by_type)
    destinations, dst_counts = _node_types({edge[2] for edge in etypes}, dst_by_type)
    edges = [_read(data_dict[edge], idtype) for edge in etypes]
    return _assemble(Types.of_block(sources, destinations, etypes), edges, src_counts + dst_counts, device)


def hetero_from_shared_memory(name: str) -> DGLGraph:
    """The graph, without features, that one of this user's processes gave to `DGLGraph.shared_memory`."""
    return open_shared(DGLGraph, name)


def from_scipy(
    sp_mat: ScipyMatrix,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """An edge from row to column for each entry of a square matrix, with its value as a feature if that is named."""
    if len(set(getattr(sp_mat, "shape", ()))) > 1:
        raise DGLError(f"sp_mat must be square, got shape {sp_mat.shape}; see bipartite_from_scipy")
    return bipartite_from_scipy(sp_mat, *PLAIN, eweight_name, idtype, device)


def bipartite_from_scipy(
    sp_mat: ScipyMatrix,
    utype: str,
    etype: str,
    vtype: str,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """The same, with rows and columns of two types."""
    import scipy.sparse

    if not bool(scipy.sparse.issparse(sp_mat)):
        raise DGLError(f"sp_mat must be a SciPy sparse matrix, got {type(sp_mat).__name__}")
    entries, (rows, cols) = sp_mat.tocoo(), sp_mat.shape
    counts = {utype: rows, vtype: max(rows, cols) if utype == vtype else cols}
    made = heterograph({(utype, etype, vtype): (entries.row, entries.col)}, counts, idtype, device)
    if eweight_name is not None:
        made.edata[eweight_name] = torch.tensor(entries.data, device=made.device)
    return made


@translated
def rand_graph(
    num_nodes: int, num_edges: int, idtype: torch.dtype | None = torch.int64, device: Device = "cpu"
) -> DGLGraph:
    """So many distinct edges, loops among them, drawn evenly."""
    return rand_bipartite(*PLAIN, num_nodes, num_nodes, num_edges, idtype, device)


@translated
def rand_bipartite(
    utype: str,
    etype: str,
    vtype: str,
    num_src_nodes: int,
    num_dst_nodes: int,
    num_edges: int,
    idtype: torch.dtype | None = torch.int64,
    device: Device = "cpu",
) -> DGLGraph:
    """The same between two types."""
    if not 0 <= num_edges <= num_src_nodes * num_dst_nodes:
        raise DGLError(f"num_edges must be from 0 to {num_src_nodes * num_dst_nodes}, got {num_edges}")
    ends = np.divmod(generator().choice(num_src_nodes * num_dst_nodes, num_edges, replace=False), max(num_dst_nodes, 1))
    return heterograph({(utype, etype, vtype): ends}, {utype: num_src_nodes, vtype: num_dst_nodes}, idtype, device)


def _edge_types(data_dict: Mapping[Canonical, EdgeData]) -> list[Canonical]:
    if not isinstance(data_dict, Mapping) or not data_dict:
        raise DGLError("the edges must come as a dictionary with at least one type")
    for key in data_dict:
        if not (isinstance(key, tuple) and len(key) == 3 and all(isinstance(name, str) for name in key)):
            raise DGLError(f"a type of edge must be (source type, edge type, destination type), got {key!r}")
    return sorted(data_dict)


def _node_types(used: set[str], counts: NodeCounts) -> tuple[list[str], list[int | None]]:
    if not isinstance(counts, Mapping | None):
        raise DGLError(f"the numbers of nodes must come as a dictionary by type, got {type(counts).__name__}")
    if counts is not None and not used <= set(counts):
        raise DGLError(f"the numbers of nodes must cover every type, and lack {sorted(used - set(counts))}")
    names = sorted(used if counts is None else counts)
    return names, [None if counts is None else counts[name] for name in names]


def _read(data: EdgeData, idtype: torch.dtype | None) -> _Edges:
    check_idtype(idtype)
    if hasattr(data, "tocoo") or hasattr(data, "is_directed"):
        raise DGLError(f"edges cannot be a {type(data).__name__} here; see from_scipy and from_networkx")
    if isinstance(data, list):
        if not all(hasattr(pair, "__len__") and len(pair) == 2 for pair in data):
            raise DGLError("a list of edges must hold pairs; give (sources, destinations) as a tuple")
        data = [pair[0] for pair in data], [pair[1] for pair in data]
    if not isinstance(data, tuple) or len(data) != 2:
        raise DGLError(f"edges must be a pair (sources, destinations) or (format, arrays), got {type(data).__name__}")
    form, given = data if isinstance(data[0], str) else ("coo", data)
    check_choice(form, "the format", FORMATS)
    if idtype is not None:
        given = [each.to(torch.int64) if isinstance(each, Tensor) else each for each in given]
    arrays = [as_tensor(each, "the ids of edges") for each in given]
    kinds = {(each.dtype if idtype is None else idtype, each.device) for each in given if isinstance(each, Tensor)}
    if len(kinds) > 1 or len(arrays) != (2 if form == "coo" else 3):
        raise DGLError(f"{form!r} takes {2 if form == 'coo' else 3} arrays, of one type and on one device")
    idtype, device = kinds.pop() if kinds else (idtype or torch.int64, None)
    if form == "coo":
        (src, dst), rows = arrays, 0
        if len(src) != len(dst):
            raise DGLError(f"sources and destinations must be equally many, got {len(src)} and {len(dst)}")
    else:
        (src, dst), rows = ts.from_csr(arrays[0], arrays[1]).coo(), len(arrays[0]) - 1
        if len(ids := arrays[2]):
            check_distinct(ids, "the edge ids")
            if not extent(ids, "the edge ids") == len(ids) == len(src):
                raise DGLError(f"the edge ids must be a permutation of {len(src)} edges, or empty")
            src, dst = src[ids.argsort()], dst[ids.argsort()]
    ends = [
        (each.to(device, idtype, copy=True), max(extent(each, "node ids"), least))
        for each, least in ((src, rows), (dst, 0))
    ]
    (src, num_src), (dst, num_dst) = ends[::-1] if form == "csc" else ends
    return _Edges(src, dst, (num_src, num_dst), form)


def _assemble(types: Types, edges: list[_Edges], given: list[int | None], device: Device) -> DGLGraph:
    needed = [0] * len(given)
    for ends, each in zip(types.ends, edges, strict=True):
        for at, count in zip(ends, each.extents, strict=True):
            needed[at] = max(needed[at], count)
    counts = [least if count is None else operator.index(count) for least, count in zip(needed, given, strict=True)]
    for name, least, count in zip(types.nodes, needed, counts, strict=True):
        if not least <= count < 2**31:
            raise DGLError(f"the number of nodes of type {name!r} must be from {least} to {2**31 - 1}, got {count}")
    relations = [
        Relation(each.src, each.dst, counts[u], counts[v]) for (u, v), each in zip(types.ends, edges, strict=True)
    ]
    relations = relations if device is None else [each.to(device) for each in relations]
    if len({(each.src.dtype, each.src.device) for each in relations}) > 1:
        raise DGLError("the ids of all types must have one type and device; give idtype and device")
    made = DGLGraph._of(types, relations, [Frame(count, relations[0].src.device) for count in counts])
    made._created = (edges[0].form,)
    return made
