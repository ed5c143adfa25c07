"""The computations on a structure that are timed, ours beside the peers'."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tilesparse import SparseMatrix, bfs, from_coo, from_csr, sample_rows, slice_rows, submatrix, to_block
from tilesparse.cli.bench.peers import Call, Forms
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.ops.executor import HOST
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure

SEEDS, FANOUT = 1024, 15

Graph = Any  # DGL has no annotations.
Make = Callable[[Array], Tensor]  # turns a NumPy array into one of the framework that is being timed
Digest = Callable[[Any], Sequence[Tensor]]  # reduces a contender's own kind of result to arrays that all agree on
PeerForms = dict[str, tuple[Forms, Digest]]


class Task(NamedTuple):
    name: str
    ours: Callable[[Make], Call]
    digest: Digest
    peers: PeerForms


def tasks(csr: sp.csr_array, dgl: ModuleType | None) -> Iterator[Task]:
    """The computations on a matrix with sorted rows. Sampling and BFS need DGL and a square matrix."""
    rng, (rows, cols), graphs = np.random.default_rng(0), csr.shape, _graphs(csr, dgl)
    yield from _conversions(csr, rng)
    for label, count in [(f"{SEEDS:,}", min(SEEDS, rows)), ("a fifth", max(rows // 5, 1))]:
        chosen = rng.permutation(rows)[:count]
        columns = chosen if rows == cols else rng.permutation(cols)[: max(count * cols // rows, 1)]
        yield from _parts(csr, graphs, label, chosen, columns)
    if dgl and graphs:
        yield from _traversals(csr, graphs, dgl, rng.permutation(rows)[:SEEDS])


def _graphs(csr: sp.csr_array, dgl: ModuleType | None) -> dict[str, Graph]:
    """DGL's graph with each index type, with entry `(i, j)` as an edge from `i` to `j`."""
    if dgl is None or csr.shape[0] != csr.shape[1]:
        return {}
    graph = dgl.from_scipy(sp.csr_matrix(csr))
    graphs = {"int32": graph.int(), "int64": graph.long()}
    for each in graphs.values():
        each.create_formats_()
    return graphs


def _on_graphs(graphs: dict[str, Graph], function: Callable[..., object], ids: Array, digest: Digest) -> PeerForms:
    if not graphs:
        return {}
    import torch

    forms: Forms = {form: partial(function, each, torch.from_numpy(ids.astype(form))) for form, each in graphs.items()}
    return {"dgl": (forms, digest)}


def _matrix(csr: sp.csr_array, make: Make) -> SparseMatrix:
    return from_csr(make(csr.indptr), make(csr.indices), make(csr.data), shape=csr.shape)


def _unconverted(matrix: SparseMatrix) -> SparseMatrix:
    """The same arrays, as they were when the matrix was made. It would otherwise convert them only once."""
    given = matrix._operand.structure.indices(HOST).given
    return SparseMatrix(Operand.of(Structure(matrix.shape, given), None), matrix._spec)


def _conversions(csr: sp.csr_array, rng: np.random.Generator) -> Iterator[Task]:
    """SciPy is spared sorting the columns."""
    coo, order = csr.tocoo(), rng.permutation(csr.nnz)
    shuffled = sp.coo_array((coo.data[order], (coo.row[order], coo.col[order])), shape=csr.shape)
    shuffled.has_canonical_format = True

    def digest(result: sp.csr_array) -> Sequence[Tensor]:
        return result.indptr, result.indices

    def compress(make: Make) -> Call:
        matrix = from_coo(make(shuffled.row), make(shuffled.col), shape=csr.shape)
        return lambda: _unconverted(matrix).csr()

    def transpose(make: Make) -> Call:
        matrix = _matrix(csr, make)
        return lambda: _unconverted(matrix).T.csr()

    yield Task("COO to CSR", compress, digest, {"scipy": ({"tocsr": shuffled.tocsr}, digest)})
    yield Task("transpose", transpose, digest, {"scipy": ({"tocsc": csr.tocsc}, digest)})


def _parts(csr: sp.csr_array, graphs: dict[str, Graph], label: str, rows: Array, cols: Array) -> Iterator[Task]:
    def ours(part: tuple[SparseMatrix, object]) -> list[Array]:
        return [np.sort(np.asarray(part[0].values))]

    def scipys(part: sp.csr_array) -> list[Array]:
        return [np.sort(part.data)]

    def by_ids(ids: Tensor) -> list[Array]:
        return [np.sort(csr.data[np.asarray(ids)])]

    def inner(make: Make) -> Call:
        own = make(rows)
        return partial(submatrix, _matrix(csr, make), own, own if cols is rows else make(cols))

    peers: PeerForms = {"scipy": ({"rows": lambda: csr[rows]}, scipys)}
    peers |= _on_graphs(graphs, lambda graph, ids: graph.out_edges(ids, "eid"), rows, by_ids)
    yield Task(f"slice_rows, {label}", lambda make: partial(slice_rows, _matrix(csr, make), make(rows)), ours, peers)
    peers = {"scipy": ({"rows, then columns": lambda: csr[rows][:, cols]}, scipys)}
    peers |= _on_graphs(graphs, lambda graph, ids: graph.subgraph(ids).edata["_ID"], rows, by_ids)
    yield Task(f"submatrix, {label}", inner, ours, peers)


def _traversals(csr: sp.csr_array, graphs: dict[str, Graph], dgl: ModuleType, seeds: Array) -> Iterator[Task]:
    def sample(make: Make) -> Call:
        matrix, rows = _matrix(csr, make), make(seeds)
        return lambda: to_block(matrix, rows, sample_rows(matrix, rows, FANOUT).entry_ids).matrix

    def theirs(graph: Graph, rows: object) -> Graph:
        return dgl.to_block(dgl.sampling.sample_neighbors(graph, rows, FANOUT), rows)

    inward = {form: graph.reverse() for form, graph in graphs.items()}
    peers = _on_graphs(inward, theirs, seeds, lambda block: [block.in_degrees()])
    yield Task("sample and block", sample, lambda block: [np.diff(block.csr().indptr)], peers)
    source = np.array([np.diff(csr.indptr).argmax()])
    peers = _on_graphs(graphs, dgl.bfs_nodes_generator, source, list)
    yield Task(
        "bfs",
        lambda make: partial(bfs, _matrix(csr, make), make(source)),
        lambda levels: [nodes for nodes, _ in levels],
        peers,
    )
