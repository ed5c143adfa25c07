"""The computations on a structure that are timed, ours beside the peers'."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tilesparse.api.matrix.construct import from_coo, from_csr
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.structure.sampling import sample_rows
from tilesparse.api.structure.selection import slice_rows, submatrix, to_block
from tilesparse.api.structure.traversal import bfs
from tilesparse.bench.peers import Forms
from tilesparse.formats.csr import Array
from tilesparse.ops.operand import Operand
from tilesparse.ops.sites import HOST
from tilesparse.ops.structure import Structure

SEEDS, FANOUT = 1024, 15


class Task(NamedTuple):
    """A *digest* is what every contender's result must agree on."""

    name: str
    ours: Callable[[Callable[[Array], Any]], Callable[[], Any]]  # from a maker of a framework's arrays to the call
    digest: Callable[[Any], Any]
    peers: dict[str, tuple[Forms, Callable[[Any], Any]]]


def tasks(csr: Any, dgl: Any) -> Iterator[Task]:
    """For a SciPy matrix with sorted rows. `dgl` may be None."""
    rng, (rows, cols), graphs = np.random.default_rng(0), csr.shape, _graphs(csr, dgl)
    yield from _conversions(csr, rng)
    for label, count in [(f"{SEEDS:,}", min(SEEDS, rows)), ("a fifth", max(rows // 5, 1))]:
        chosen = rng.permutation(rows)[:count]
        columns = chosen if rows == cols else rng.permutation(cols)[: max(count * cols // rows, 1)]
        yield from _parts(csr, graphs, label, chosen, columns)
    if graphs:
        yield from _walks(csr, graphs, dgl, rng.permutation(rows)[:SEEDS])


def _graphs(csr: Any, dgl: Any) -> dict[str, Any]:
    """DGL's graph with each index type, with entry `(i, j)` as an edge from `i` to `j`."""
    if dgl is None or csr.shape[0] != csr.shape[1]:
        return {}
    graph = dgl.from_scipy(sp.csr_matrix(csr))
    graphs = {"int32": graph.int(), "int64": graph.long()}
    for each in graphs.values():
        each.create_formats_()
    return graphs


def _on_graphs(graphs: dict[str, Any], function: Callable[..., Any], ids: Array, digest: Any) -> dict[str, Any]:
    if not graphs:
        return {}
    import torch

    return {
        "dgl": (
            {form: partial(function, each, torch.from_numpy(ids.astype(form))) for form, each in graphs.items()},
            digest,
        )
    }


def _matrix(csr: Any, make: Callable[[Array], Any]) -> Any:
    return from_csr(make(csr.indptr), make(csr.indices), make(csr.data), shape=csr.shape)


def _unconverted(matrix: SparseMatrix) -> SparseMatrix:
    """The same arrays, as they were when the matrix was made. It would otherwise convert them only once."""
    given = matrix._operand.constants.structure.at(HOST).given
    return SparseMatrix(Operand.of(Structure(matrix.shape, given), None), matrix._home)


def _conversions(csr: Any, rng: np.random.Generator) -> Iterator[Task]:
    """SciPy is spared sorting the columns."""
    coo, order = csr.tocoo(), rng.permutation(csr.nnz)
    shuffled: Any = sp.coo_array((coo.data[order], (coo.row[order], coo.col[order])), shape=csr.shape)
    shuffled.has_canonical_format = True

    def digest(result: Any) -> Any:
        return result.indptr, result.indices

    def compress(make: Any) -> Any:
        matrix = from_coo(make(shuffled.row), make(shuffled.col), shape=csr.shape)
        return lambda: _unconverted(matrix).csr()

    def transpose(make: Any) -> Any:
        matrix = _matrix(csr, make)
        return lambda: _unconverted(matrix).T.csr()

    yield Task("COO to CSR", compress, digest, {"scipy": ({"tocsr": shuffled.tocsr}, digest)})
    yield Task("transpose", transpose, digest, {"scipy": ({"tocsc": csr.tocsc}, digest)})


def _parts(csr: Any, graphs: dict[str, Any], label: str, rows: Array, cols: Array) -> Iterator[Task]:
    def ours(part: Any) -> Any:
        return [np.sort(np.asarray(part.matrix.values))]

    def scipys(part: Any) -> Any:
        return [np.sort(part.data)]

    def by_ids(ids: Any) -> Any:
        return [np.sort(csr.data[ids.numpy()])]

    def inner(make: Any) -> Any:
        own = make(rows)
        return partial(submatrix, _matrix(csr, make), own, own if cols is rows else make(cols))

    peers: dict[str, Any] = {"scipy": ({"rows": lambda: csr[rows]}, scipys)}
    peers |= _on_graphs(graphs, lambda graph, ids: graph.out_edges(ids, "eid"), rows, by_ids)
    yield Task(f"slice_rows, {label}", lambda make: partial(slice_rows, _matrix(csr, make), make(rows)), ours, peers)
    peers = {"scipy": ({"rows, then columns": lambda: csr[rows][:, cols]}, scipys)}
    peers |= _on_graphs(graphs, lambda graph, ids: graph.subgraph(ids).edata["_ID"], rows, by_ids)
    yield Task(f"submatrix, {label}", inner, ours, peers)


def _walks(csr: Any, graphs: dict[str, Any], dgl: Any, seeds: Array) -> Iterator[Task]:
    def sample(make: Any) -> Any:
        matrix, rows = _matrix(csr, make), make(seeds)
        return lambda: to_block(matrix, rows, sample_rows(matrix, rows, FANOUT).entry_ids).matrix

    def theirs(graph: Any, rows: Any) -> Any:
        return dgl.to_block(dgl.sampling.sample_neighbors(graph, rows, FANOUT), rows)

    inward = {form: graph.reverse() for form, graph in graphs.items()}
    peers = _on_graphs(inward, theirs, seeds, lambda block: [block.in_degrees()])
    yield Task("sample and block", sample, lambda block: [np.diff(block.csr().indptr)], peers)
    source = np.diff(csr.indptr).argmax(keepdims=True)
    peers = _on_graphs(graphs, dgl.bfs_nodes_generator, source, list)
    yield Task(
        "bfs",
        lambda make: partial(bfs, _matrix(csr, make), make(source)),
        lambda levels: [nodes for nodes, _ in levels],
        peers,
    )
