"""Random walks on a device, all of them a step at a time. A biased step weighs every entry of the row."""

from tilesparse.backends.portable.structure.checked import columns_at, row_positions, row_ranges, weights_at
from tilesparse.backends.portable.structure.lookup import find_entries
from tilesparse.backends.portable.structure.sampling import gumbel_keys, random_below, topk
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed
from tilesparse.formats.sampling import BATCH_SHIFT, BadRowError, Graph, key_at
from tilesparse.formats.tensor import Tensor

_MOST_CANDIDATES = 1 << 24  # entries weighed at once, at some 200 bytes each


def _has_entries(v: VectorOps, graph: Graph, by_column: Compressed | None, rows: Tensor, cols: Tensor) -> Tensor:
    """1 where the graph has an entry at the row and column, and otherwise 0."""
    if by_column is not None:
        return v.int64(find_entries(v, by_column, rows, cols) >= 0)
    distinct = v.gather(rows, v.nonzero(v.first_occurrence(rows) == v.arange(rows.shape[0])))
    groups, positions = row_positions(v, graph, distinct)
    if not groups.shape[0]:
        return v.zeros(rows.shape[0])
    owners = v.gather(distinct, groups)
    pairs = v.ops.sort(owners * 2**BATCH_SHIFT + columns_at(v, graph, owners, positions))
    wanted = rows * 2**BATCH_SHIFT + cols
    return v.int64(v.searchsorted(pairs, wanted, right=True) > v.searchsorted(pairs, wanted))


def _weighed_step(
    v: VectorOps,
    graph: Graph,
    by_column: Compressed | None,
    previous: Tensor,
    rows: Tensor,
    logs: tuple[float, ...] | None,
    key: int,
) -> Tensor:
    """The position by which each walk leaves its row, or -1."""
    count = rows.shape[0]
    if count > 1 and v.item(v.pointers(row_ranges(v, graph, rows)[1])) > _MOST_CANDIDATES:
        halves = (0, count // 2), (count // 2, count)
        return v.concatenate(
            [
                _weighed_step(
                    v, graph, by_column, v.slice(previous, *half), v.slice(rows, *half), logs, key_at(3 * key, k)
                )
                for k, half in enumerate(halves)
            ]
        )
    walks, positions = row_positions(v, graph, rows)
    weights = weights_at(v, graph, v.gather(rows, walks), positions) if walks.shape[0] else walks
    kept = v.nonzero(weights > 0) if walks.shape[0] else walks
    if not kept.shape[0]:
        return v.zeros(count) - 1
    walks, positions = v.gather(walks, kept), v.gather(positions, kept)
    scores = gumbel_keys(v, v.gather(weights, kept), key)
    if logs is not None:
        nodes, origins = columns_at(v, graph, v.gather(rows, walks), positions), v.gather(previous, walks)
        kinds = v.where(nodes == origins, 0, 2 - _has_entries(v, graph, by_column, nodes, origins))
        for kind, log in enumerate(logs):
            scores = v.where(kinds == kind, scores + log, scores)
    indptr, best = topk(v, v.searchsorted(walks, v.arange(count + 1)), scores, 1, True)
    return v.add_at(v.zeros(count), v.expand(indptr)[0], v.gather(positions, best) + 1) - 1


def _step(
    v: VectorOps,
    graph: Graph,
    by_column: Compressed | None,
    previous: Tensor,
    rows: Tensor,
    logs: tuple[float, ...] | None,
    key: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The walks that can leave their rows, as places among `rows`, with the nodes that they reach and the entries."""
    if graph.weights is None and logs is None:
        firsts, lengths = row_ranges(v, graph, rows)
        positions = v.where(lengths > 0, firsts + random_below(v, lengths, key), -1)
    else:
        positions = _weighed_step(v, graph, by_column, previous, rows, logs, key)
    moving = v.nonzero(positions >= 0)
    if not moving.shape[0]:
        return moving, moving, moving
    positions = v.gather(positions, moving)
    return moving, columns_at(v, graph, v.gather(rows, moving), positions), v.take(graph.entry_ids, positions)


def random_walk(
    v: VectorOps,
    graphs: tuple[Graph, ...],
    cycle: tuple[int, ...],
    by_column: Compressed | None,
    start: Tensor,
    length: int,
    logs: tuple[float, ...] | None,
    key: int,
) -> tuple[Tensor, Tensor]:
    nodes, entries, count = [start], [], start.shape[0]
    alive = v.arange(count)
    for step in range(length):
        rows, entry_ids, turn = nodes[-1], v.zeros(count) - 1, cycle[step % len(cycle)]
        if alive.shape[0]:
            ends = v.gather(nodes[step - 1], alive), v.gather(rows, alive)
            try:
                moving, reached, ids = _step(
                    v, graphs[turn], by_column, *ends, logs if step else None, key_at(key, step)
                )
            except BadRowError as error:
                raise BadRowError(error.row, turn) from None
            alive = v.gather(alive, moving)
        if alive.shape[0]:
            rows = v.add_at(rows + 0, alive, reached - v.gather(rows, alive))
            entry_ids = v.add_at(entry_ids, alive, ids + 1)
        nodes.append(rows)
        entries.append(entry_ids)
    paths, steps = (v.concatenate(each).reshape(-1, count).swapaxes(0, 1) for each in (nodes, entries))
    return v.framework.contiguous(paths), v.framework.contiguous(steps)
