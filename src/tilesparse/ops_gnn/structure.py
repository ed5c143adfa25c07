"""Converting, sorting and joining the indices of graphs."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.api.checks.arguments import check_count
from tilesparse.ops_gnn.checks import check_ids, check_per_edge, endpoints
from tilesparse.pyg.torch_sparse import indices as vectors
from tilesparse.pyg.torch_sparse.segments import reduce_segments, reduction_named

_OMITTED = "???"  # PyG's mark of an omitted argument, where None means something else


def ind2ptr(ind: Tensor, num_rows: int) -> Tensor:
    """The rows' pointers, from each entry's row. The entries are sorted by row."""
    check_ids(ind=ind)
    return vectors.ind2ptr(ind, check_count(num_rows, "num_rows", 0))


def ptr2ind(ptr: Tensor, num_edges: int) -> Tensor:
    """Each entry's row, from the rows' pointers."""
    check_ids(ptr=ptr)
    return vectors.ptr2ind(ptr, num_edges)


def index_sort(inputs: Tensor, max_value: int | None = None) -> tuple[Tensor, Tensor]:
    """Ids from 0 to at most `max_value` in rising order, and the place that each had. The sort is stable."""
    check_ids(inputs=inputs)
    vectors.extent(inputs, None if max_value is None else check_count(max_value, "max_value", 0) + 1, "inputs")
    keys, order = inputs.sort(stable=True)
    return keys, order


def sort_edge_index(
    edge_index: Tensor,
    edge_attr: Tensor | list[Tensor] | tuple[Tensor, ...] | str | None = _OMITTED,
    num_nodes: int | None = None,
    sort_by_row: bool = True,
) -> Tensor | tuple[Tensor, Tensor | list[Tensor] | None]:
    """The edges after a stable sort by row and then column, or the reverse, with `edge_attr` if it is given."""
    row, col, nodes = _edges(edge_index, num_nodes)
    order = _sorted_order(row, col, nodes, sort_by_row)
    edges = torch.stack([row[order], col[order]])
    if isinstance(edge_attr, str):
        return edges
    if isinstance(edge_attr, list | tuple):
        return edges, [_permuted(each, order) for each in edge_attr]
    return edges, None if edge_attr is None else _permuted(edge_attr, order)


def coalesce(
    edge_index: Tensor,
    edge_attr: Tensor | None = None,
    num_nodes: int | None = None,
    reduce: str = "sum",
    is_sorted: bool = False,
    sort_by_row: bool = True,
) -> tuple[Tensor, Tensor | None]:
    """The distinct edges in sorted order, with the "sum", "mean", "min" or "max" of each one's attributes."""
    (row, col, nodes), reduction = _edges(edge_index, num_nodes), reduction_named(reduce)
    order = torch.arange(len(row), device=row.device) if is_sorted else _sorted_order(row, col, nodes, sort_by_row)
    row, col = row[order], col[order]
    is_boundary = row.new_ones(len(row) + 1, dtype=torch.bool)
    is_boundary[1:-1] = ~vectors.repeats(row, col)
    runs = is_boundary.nonzero().flatten()
    edges = torch.stack([row[runs[:-1]], col[runs[:-1]]])
    return edges, None if edge_attr is None else reduce_segments(_permuted(edge_attr, order), runs, reduction)


def csr_transpose(indptr: Tensor, indices: Tensor, num_cols: int | None = None) -> tuple[Tensor, Tensor]:
    """`(indptr, indices)` of the transpose, with each row sorted. Duplicates are kept."""
    check_ids(indptr=indptr, indices=indices)
    shape = None if num_cols is None else (len(indptr) - 1, num_cols)
    colptr, rows, _ = ts.from_csr(indptr, indices, shape=shape).T.csr()
    return colptr, rows


def disjoint_union_coo(
    sources: Sequence[Tensor],
    dests: Sequence[Tensor],
    num_rows: Sequence[int],
    num_cols: Sequence[int],
    datas: Sequence[Tensor | None] | None = None,
) -> tuple[Tensor, Tensor, Tensor | None, int, int]:
    """`(row, col, edge ids, rows, cols)` of graphs joined along a diagonal. The ids are None if no graph has any."""
    datas = datas or [None] * len(sources)
    if len(set(lengths := [len(each) for each in (sources, dests, num_rows, num_cols, datas)])) > 1 or not lengths[0]:
        raise ValueError(f"the lists must each have an item for every graph, of at least one, got lengths {lengths}")
    union = ts.block_diag(
        ts.from_coo(row, col, shape=(rows, cols))
        for row, col, rows, cols in zip(sources, dests, num_rows, num_cols, strict=True)
    )
    row, col = union.coo()
    if all(data is None for data in datas):
        return row, col, None, *union.shape
    ids, firsts = torch.arange(union.nnz, dtype=row.dtype, device=row.device), accumulate(map(len, sources), initial=0)
    for at, (data, first) in enumerate(zip(datas, firsts, strict=False)):
        if data is not None:
            check_ids(**{f"datas[{at}]": data})
            check_per_edge(len(sources[at]), **{f"datas[{at}]": data})
            ids[first : first + len(data)] = data + first
    return row, col, ids, *union.shape


def non_diag_mask(row: Tensor, col: Tensor, M: int, N: int, k: int) -> Tensor:
    """Whether each entry is off diagonal `k`, and then False for each cell of that diagonal."""
    check_ids(row=row, col=col)
    check_per_edge(len(row), col=col)
    vectors.extent(row, check_count(M, "M", 0), "row")
    vectors.extent(col, check_count(N, "N", 0), "col")
    cells = max(min(M + min(k, 0), N - max(k, 0)), 0)
    return torch.cat([col.long() - row != k, row.new_zeros(cells, dtype=torch.bool)])


def _edges(edge_index: Tensor, num_nodes: int | None) -> tuple[Tensor, Tensor, int]:
    """The checked rows and columns, and the number of nodes."""
    row, col = endpoints(edge_index, "edge_index")
    return row, col, max(vectors.extent(ids, num_nodes, "edge_index") for ids in (row, col))


def _sorted_order(row: Tensor, col: Tensor, nodes: int, sort_by_row: bool) -> Tensor:
    major, minor = (row, col) if sort_by_row else (col, row)
    return vectors.sorted_order(major, minor, nodes, nodes, True)


def _permuted(edge_attr: Tensor, order: Tensor) -> Tensor:
    check_per_edge(len(order), edge_attr=edge_attr)
    return edge_attr.index_select(0, order)
