"""Greedy matching in rounds, with the result that taking the nodes one at a time would give.

The entries are sorted into the order in which that would try them. A round matches every entry that is the first of
those left at both of its ends, and drops the entries that touch a matched node.
"""

from tilesparse.backends.portable.structure.convert import expand_rows
from tilesparse.backends.portable.structure.sampling import topk
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Compressed
from tilesparse.formats.tensor import Tensor


def _by_preference(v: VectorOps, given: Compressed, weights: Tensor | None, order: Tensor) -> tuple[Tensor, Tensor]:
    """The entries' rows and columns: by the row's turn, then heaviest first, and then by the column's turn."""
    turns, rows, cols = v.argsort(order), v.int64(expand_rows(v, given.csr)), v.int64(given.csr.indices)
    tried = v.lexsort(rows, v.gather(turns, cols))
    if weights is not None:
        ranked = topk(v, given.csr.indptr, v.gather(weights, v.take(given.entry_ids, tried)), given.csr.nnz, True)[1]
        tried = v.gather(tried, ranked)
    tried = v.gather(tried, v.argsort(v.gather(turns, rows)))
    return v.gather(rows, tried), v.gather(cols, tried)


def match(v: VectorOps, given: Compressed, weights: Tensor | None, order: Tensor) -> Tensor:
    nodes = v.arange(given.csr.rows)
    rows, cols = _by_preference(v, given, weights, order)
    to_partner, left = v.zeros(given.csr.rows), v.nonzero(rows != cols)
    while count := left.shape[0]:
        rows, cols = v.gather(rows, left), v.gather(cols, left)
        ends = v.ops.concatenate([rows.reshape(count, 1), cols.reshape(count, 1)], 1).reshape(2 * count)
        is_first = v.int64(v.first_occurrence(ends) == v.arange(2 * count))
        matched = v.nonzero(v.ops.row_sums(is_first.reshape(count, 2)) == 2)
        one, other = v.gather(rows, matched), v.gather(cols, matched)
        to_partner = v.add_at(v.add_at(to_partner, one, other - one), other, one - other)
        left = v.nonzero(v.int64(v.gather(to_partner, rows) == 0) * v.int64(v.gather(to_partner, cols) == 0))
    return v.where(to_partner < 0, nodes + to_partner, nodes)
