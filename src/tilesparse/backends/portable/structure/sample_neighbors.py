"""One hop of neighbour sampling, by sorting: the portable counterpart of `cpu/structure/sample_neighbors.py`."""

from tilesparse.backends.portable.structure.checked import columns_at, row_positions, row_ranges, weights_at
from tilesparse.backends.portable.structure.sampling import draw_by_weight, draw_evenly, topk
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.sampling import BATCH_SHIFT, SHARE_BITS, Deadlines, Fanout, Graph
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.adapter import has_float64
from tilesparse.runtime.limits import check_fits


def _ranks(v: VectorOps, numbers: Tensor) -> Tensor:
    """Numbers in the same order that are small enough for a stable sort."""
    return v.searchsorted(v.ops.sort(numbers), numbers)


def _times_at(v: VectorOps, graph: Graph, rows: Tensor, positions: Tensor) -> Tensor:
    if graph.entry_times is not None:
        times = v.gather(graph.entry_times, v.take(graph.entry_ids, positions))
    else:
        assert graph.col_times is not None
        times = v.gather(graph.col_times, columns_at(v, graph, rows, positions))
    if "float" not in v.framework.type_name(times):
        return v.int64(times)
    return v.framework.cast(times, "float64") if has_float64(v.device) else times


def _candidates(v: VectorOps, graph: Graph, deadlines: Deadlines | None, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """For each entry that may be drawn, the index of its row's key and its position."""
    rows = v.ops.low_bits(nodes, BATCH_SHIFT)
    groups, positions = row_positions(v, graph, rows)
    if not groups.shape[0] or (graph.weights is None and deadlines is None):
        return groups, positions
    rows = v.gather(rows, groups)
    flags = v.int64(weights_at(v, graph, rows, positions) > 0)
    if deadlines is not None:
        latest = v.gather(deadlines.times, v.gather(v.ops.shift_right(nodes, BATCH_SHIFT), groups))
        flags = flags * v.int64(_times_at(v, graph, rows, positions) <= latest)
    kept = v.nonzero(flags)
    return v.gather(groups, kept), v.gather(positions, kept)


def _asked(v: VectorOps, fanout: Fanout, lengths: Tensor) -> Tensor:
    if fanout.replace:
        check_fits(24 * fanout.fixed * lengths.shape[0], f"drawing {fanout.fixed:,} entries from each row")
    return v.ops.shift_right(lengths * fanout.share + (2**SHARE_BITS - 1), SHARE_BITS) + fanout.fixed


def _draw(
    v: VectorOps, graph: Graph, deadlines: Deadlines | None, nodes: Tensor, fanout: Fanout, key: int
) -> tuple[Tensor, Tensor]:
    """`_candidates` for the entries that are drawn."""
    rows, count = v.ops.low_bits(nodes, BATCH_SHIFT), nodes.shape[0]
    if fanout.share == 2**SHARE_BITS and not fanout.replace:
        return _candidates(v, graph, deadlines, nodes)
    if graph.weights is None and deadlines is None:
        firsts, lengths = row_ranges(v, graph, rows)
        indptr, positions = draw_evenly(v, firsts, lengths, _asked(v, fanout, lengths), fanout.replace, key)
        return v.expand(indptr)[0], positions
    groups, positions = _candidates(v, graph, deadlines, nodes)
    if not groups.shape[0]:
        return groups, positions
    indptr = v.searchsorted(groups, v.arange(count + 1))
    asked = _asked(v, fanout, v.lengths(indptr))
    if deadlines is not None and deadlines.takes_last:
        # Each row is reversed, since of equal times the later position wins and `topk` prefers the earlier.
        mirror = v.gather(indptr, groups) + v.gather(indptr, groups + 1) - 1 - v.arange(groups.shape[0])
        positions = v.gather(positions, mirror)
        indptr, best = topk(v, indptr, _times_at(v, graph, v.gather(rows, groups), positions), asked, True)
        groups, positions = v.gather(groups, best), v.gather(positions, best)
    if graph.weights is None:
        _, drawn = draw_evenly(v, v.slice(indptr, 0, count), v.lengths(indptr), asked, fanout.replace, key)
    else:
        weights = weights_at(v, graph, v.gather(rows, groups), positions)
        _, drawn = draw_by_weight(v, indptr, weights, asked, fanout.replace, key)
    return v.gather(groups, drawn), v.gather(positions, drawn)


class NodeList:
    """The contract's `NodeSet`, as a vector that is sorted afresh for each search."""

    def __init__(self, v: VectorOps, keys: Tensor) -> None:
        self._v, self.keys = v, keys

    def draw(
        self, graph: Graph, deadlines: Deadlines | None, nodes: Tensor, offset: int, fanout: Fanout, key: int
    ) -> Tensor | None:
        v, count = self._v, self.keys.shape[0]
        groups, positions = _draw(v, graph, deadlines, nodes, fanout, key)
        if not groups.shape[0]:
            return None
        positions = v.gather(positions, v.lexsort(groups, _ranks(v, positions)))  # A whole row keeps its order.
        keys, earliest = self._search(graph, v.gather(nodes, groups), positions)
        fresh = v.nonzero(earliest == v.arange(keys.shape[0]) + count)
        numbers = v.where(earliest < count, earliest, v.searchsorted(fresh, earliest - count) + count)
        self.keys = v.concatenate([self.keys, v.gather(keys, fresh)])
        return v.concatenate([groups + offset, numbers, v.take(graph.entry_ids, positions)]).reshape(3, -1)

    def induce(self, graph: Graph, deadlines: Deadlines | None, nodes: Tensor) -> Tensor | None:
        v = self._v
        groups, positions = _candidates(v, graph, deadlines, nodes)
        if not groups.shape[0]:
            return None
        earliest = self._search(graph, v.gather(nodes, groups), positions)[1]
        kept = v.nonzero(earliest < self.keys.shape[0])
        parts = [v.gather(part, kept) for part in (groups, earliest, v.take(graph.entry_ids, positions))]
        return v.concatenate(parts).reshape(3, -1) if kept.shape[0] else None

    def _search(self, graph: Graph, owners: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The keys of the entries' columns, and where each first comes among the set's keys followed by them."""
        v = self._v
        rows = v.ops.low_bits(owners, BATCH_SHIFT)
        keys = owners - rows + columns_at(v, graph, rows, positions)
        ranks = _ranks(v, v.concatenate([self.keys, keys]))
        return keys, v.slice(v.first_occurrence(ranks), self.keys.shape[0])


def node_set(v: VectorOps, keys: Tensor, bound: int) -> NodeList:
    return NodeList(v, keys)
