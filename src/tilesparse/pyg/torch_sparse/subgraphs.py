"""Neighbourhoods, induced subgraphs and walks. Of a large graph, they read and check only the rows that they need."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_sparse import samplers
from tilesparse.pyg.torch_sparse.indices import entries_of, extent, pointers_of, ptr2ind, ranges_of, sorted_order
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method


def _last_places(ids: Tensor, size: int) -> Tensor:
    """For each id below `size`, its last place in `ids`, or -1."""
    return ids.new_full([size], -1).scatter_reduce_(0, ids, torch.arange(len(ids), device=ids.device), "amax")


@operator("torch_sparse::relabel(Tensor col, Tensor idx) -> (Tensor, Tensor)")
def relabel(col: Tensor, idx: Tensor) -> tuple[Tensor, Tensor]:
    """`col` as places in a list of nodes, and that list: `idx`, then the other ids in order of first appearance."""
    ids = torch.cat([idx, col])
    if not len(ids):
        return col.clone(), ids
    nodes = extent(ids, None, "a node")
    one_row = ts.from_coo(ids[:1].expand_as(ids), ids, shape=(nodes, nodes))
    block, distinct = ts.to_block(one_row, ids[:1], slice(None))
    of_idx, of_col = block.coo().col.split([len(idx), len(col)])
    seeds = extent(of_idx, None, "a node")
    if seeds < len(idx):  # A node that `idx` repeats keeps all its places, and is known by the last.
        others = torch.arange(len(distinct) - seeds, device=ids.device) + len(idx)
        of_col = torch.cat([_last_places(of_idx, seeds), others])[of_col]
    return of_col, torch.cat([idx, distinct[seeds:]])


@operator(
    "torch_sparse::relabel_one_hop(Tensor rowptr, Tensor col, Tensor? value, Tensor idx, bool bipartite)"
    " -> (Tensor, Tensor, Tensor?, Tensor)"
)
def relabel_one_hop(
    rowptr: Tensor, col: Tensor, value: Tensor | None, idx: Tensor, bipartite: bool
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """`(rowptr, col, value, nodes)` of the rows `idx`. Unless `bipartite`, the other nodes get empty rows."""
    ptr, _, entries = entries_of(rowptr, idx, len(col))
    new_col, nodes = relabel(col.index_select(0, entries), idx)
    if not bipartite:
        ptr = torch.cat([ptr, ptr[-1:].expand(len(nodes) - len(idx))])
    return ptr, new_col, None if value is None else value.index_select(0, entries), nodes


def _draw(rowptr: Tensor, idx: Tensor, nnz: int, count: int, replace: bool) -> tuple[Tensor, Tensor, Tensor]:
    """As `entries_of`, for a sample of each row.

    A uniform draw depends on a row's length alone, so it is made on a small matrix with one row of each length.
    """
    starts, lengths = ranges_of(rowptr, idx, nnz)
    distinct, kinds = torch.unique(lengths, return_inverse=True)
    model_ptr = pointers_of(distinct)
    model = ts.from_csr(model_ptr, model_ptr.new_zeros(int(model_ptr[-1])), shape=(len(distinct), 1))
    ptr, drawn = ts.sample_rows(model, kinds, count, replace=replace)
    row = ptr2ind(ptr, len(drawn))
    return ptr, row, drawn + (starts - model_ptr[kinds]).index_select(0, row)


@operator(
    "torch_sparse::sample_adj(Tensor rowptr, Tensor col, Tensor idx, int num_neighbors, bool replace)"
    " -> (Tensor, Tensor, Tensor, Tensor)"
)
def sample_block(
    rowptr: Tensor, col: Tensor, idx: Tensor, num_neighbors: int, replace: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`(rowptr, col, nodes, entries)` of a sample of the rows `idx`, relabelled and sorted."""
    if num_neighbors < 0:
        ptr, row, entries = entries_of(rowptr, idx, len(col))
    else:
        ptr, row, entries = _draw(rowptr, idx, len(col), num_neighbors, replace)
    new_col, nodes = relabel(col.index_select(0, entries), idx)
    order = sorted_order(row, new_col, len(idx), len(nodes), True)
    return ptr, new_col.index_select(0, order), nodes, entries.index_select(0, order)


@operator("torch_sparse::saint_subgraph(Tensor idx, Tensor rowptr, Tensor row, Tensor col) -> (Tensor, Tensor, Tensor)")
def induced_entries(idx: Tensor, rowptr: Tensor, row: Tensor, col: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`(row, col, entries)` among the nodes `idx`, which are numbered by their places in it."""
    _, new_row, entries = entries_of(rowptr, idx, len(col))
    neighbours = col.index_select(0, entries)
    new_col = _last_places(idx, extent(neighbours, len(rowptr) - 1, "col")).index_select(0, neighbours)
    kept = (new_col >= 0).nonzero().flatten()
    return new_row[kept], new_col[kept], entries[kept]


@method()
def sample(src: SparseTensor, num_neighbors: int, subset: Tensor | None = None) -> Tensor:
    """`(rows, num_neighbors)` columns, drawn with replacement from some rows. An empty row gives its own id."""
    rowptr, col, _ = src.csr()
    rows = torch.arange(src.size(0), device=col.device) if subset is None else subset
    starts, lengths = ranges_of(rowptr, rows, src.nnz())
    filled = lengths.nonzero().flatten()
    offsets = torch.randint(1 << 62, [filled.numel(), num_neighbors], device=col.device) % lengths[filled].unsqueeze(1)
    return rows.unsqueeze(1).repeat(1, num_neighbors).index_copy_(0, filled, col[starts[filled].unsqueeze(1) + offsets])


@method()
def sample_adj(
    src: SparseTensor, subset: Tensor, num_neighbors: int, replace: bool = False
) -> tuple[SparseTensor, Tensor]:
    """A sample of the entries of some rows, or with -1 all of them, and the node of each of its columns."""
    rowptr, col, nodes, entries = sample_block(src.storage.rowptr(), src.storage.col(), subset, num_neighbors, replace)
    return SparseTensor(None, rowptr, col, src.values_at(entries), (subset.numel(), nodes.numel()), True, True), nodes


@method()
def saint_subgraph(src: SparseTensor, node_idx: Tensor) -> tuple[SparseTensor, Tensor]:
    """The subgraph that some nodes induce, and the id in `src` of each of its entries."""
    row, col, entries = induced_entries(node_idx, src.storage.rowptr(), src.storage.row(), src.storage.col())
    nodes = node_idx.numel()
    return SparseTensor(row, None, col, src.values_at(entries), (nodes, nodes), True, True), entries


@method()
def random_walk(src: SparseTensor, start: Tensor, walk_length: int) -> Tensor:
    """The nodes of uniform walks along the rows, of shape `(len(start), walk_length + 1)`."""
    return samplers.random_walk(src.storage.rowptr(), src.storage.col(), start, walk_length)
