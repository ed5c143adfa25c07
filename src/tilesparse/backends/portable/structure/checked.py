"""Reading a `Graph` on a device: the portable counterpart of `cpu/structure/checked.py`. No vector here is empty."""

import math

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.sampling import BadRowError, Graph
from tilesparse.formats.tensor import Tensor


def refuse(v: VectorOps, rows: Tensor, *faults: Tensor) -> None:
    """Raise for the first of `rows` at which any of the flags is set."""
    if (at := v.first_nonzero(sum(map(v.int64, faults[1:]), v.int64(faults[0])))) is not None:
        raise BadRowError(v.item(rows, at))


def row_ranges(v: VectorOps, graph: Graph, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows' first positions and lengths."""
    refuse(v, rows, rows >= graph.indptr.shape[0] - 1)
    firsts, ends = v.take(graph.indptr, rows), v.take(graph.indptr, rows + 1)
    refuse(v, rows, firsts < 0, ends < firsts, ends > graph.indices.shape[0])
    return firsts, ends - firsts


def row_positions(v: VectorOps, graph: Graph, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For each entry of the rows, the index of its row among them and its position. The results may be empty."""
    firsts, lengths = row_ranges(v, graph, rows)
    groups, within = v.expand(v.pointers(lengths))
    return groups, v.gather(firsts, groups) + within if groups.shape[0] else groups


def columns_at(v: VectorOps, graph: Graph, rows: Tensor, positions: Tensor) -> Tensor:
    """The columns at some positions, each of which is in the row of the same index."""
    columns = v.take(graph.indices, positions)
    refuse(v, rows, columns < 0, columns >= graph.cols)
    return columns


def weights_at(v: VectorOps, graph: Graph, rows: Tensor, positions: Tensor) -> Tensor:
    """Likewise the weights, as floats."""
    if graph.weights is None:
        return v.framework.ones(positions.shape, "float32", v.device)
    weights = v.gather(graph.weights, v.take(graph.entry_ids, positions))
    if v.framework.type_name(weights) != "float64":
        weights = v.framework.cast(weights, "float32")
    refuse(v, rows, weights != weights, weights < 0, weights == math.inf)
    return weights
