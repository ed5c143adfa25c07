"""The portable definitions under the names of the contract. They run on any framework and device."""

from typing import Any

from tilesparse.backends.contract import GeometryKernels, MessageKernels, ProductKernels, StructureKernels
from tilesparse.backends.portable.geometry.farthest_points import farthest_points
from tilesparse.backends.portable.geometry.grid import bounds, grid_cells
from tilesparse.backends.portable.geometry.search import search
from tilesparse.backends.portable.messages.add_sample import add_sample
from tilesparse.backends.portable.messages.aggregate import aggregate, mean_divisors, row_counts
from tilesparse.backends.portable.messages.argmax import gather_argmax, scatter_argmax
from tilesparse.backends.portable.messages.edge_softmax import edge_softmax
from tilesparse.backends.portable.messages.gates import gated_sum, gatv2_scores
from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.backends.portable.messages.sddmm import edge_combine, edge_dot
from tilesparse.backends.portable.messages.segment_mm import segment_mm, segment_outer
from tilesparse.backends.portable.products import spmm
from tilesparse.backends.portable.products.spgemm import Passes
from tilesparse.backends.portable.structure.convert import compress, expand_rows, is_canonical, sort_columns
from tilesparse.backends.portable.structure.filtering import filter_entries
from tilesparse.backends.portable.structure.lookup import find_entries, first_fault, locate, to_block
from tilesparse.backends.portable.structure.matching import match
from tilesparse.backends.portable.structure.merging import merge_rows
from tilesparse.backends.portable.structure.random_walk import random_walk
from tilesparse.backends.portable.structure.sample_neighbors import node_set
from tilesparse.backends.portable.structure.sampling import draw_by_weight, draw_evenly, topk
from tilesparse.backends.portable.structure.selection import row_lengths, take_rows
from tilesparse.backends.portable.structure.traversal import bfs
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array, Compressed, Csr, entries_at
from tilesparse.formats.hybrid import Hybrid, rows_only
from tilesparse.formats.row_schedule import OrderedRows
from tilesparse.formats.tensor import Tensor


class PortableKernels(
    VectorOps,
    ProductKernels[Tensor, Hybrid],
    MessageKernels[Tensor, RowSchedule],
    StructureKernels[Tensor],
    GeometryKernels[Tensor],
):
    aggregate = staticmethod(aggregate)
    row_counts = staticmethod(row_counts)
    mean_divisors = staticmethod(mean_divisors)
    gather_argmax = staticmethod(gather_argmax)
    scatter_argmax = staticmethod(scatter_argmax)
    edge_dot = staticmethod(edge_dot)
    edge_combine = staticmethod(edge_combine)
    gatv2_scores = staticmethod(gatv2_scores)
    gated_sum = staticmethod(gated_sum)
    edge_softmax = staticmethod(edge_softmax)
    segment_mm = staticmethod(segment_mm)
    segment_outer = staticmethod(segment_outer)
    add_sample = staticmethod(add_sample)

    # These take `VectorOps` first, so as methods they get this object.
    compress = compress
    expand_rows = expand_rows
    sort_columns = sort_columns
    row_lengths = row_lengths
    take_rows = take_rows
    is_canonical = is_canonical
    filter_entries = filter_entries
    merge_rows = merge_rows
    first_fault = first_fault
    locate = locate
    find_entries = find_entries
    to_block = to_block
    draw_evenly = draw_evenly
    draw_by_weight = draw_by_weight
    topk = topk
    bfs = bfs
    random_walk = random_walk
    node_set = node_set
    match = match
    bounds = bounds
    search = search
    farthest_points = farthest_points
    grid_cells = grid_cells

    def prepare(self, given: Compressed, layout: Hybrid | None, positions: Array | None) -> spmm.BatchedMatrix:
        hybrid = layout or rows_only(given.csr)
        return spmm.prepare(self.framework, self.device, hybrid, entries_at(positions, given.entry_ids))

    def spgemm(self, left: Csr, right: Csr, cache: dict[str, Any], is_partial: bool) -> Passes:
        return Passes(self, left, right, is_partial)

    def row_schedule(self, rows: OrderedRows) -> RowSchedule:
        return RowSchedule(self.framework, self.device, rows)

    def scatters_by_transpose(self) -> bool:
        return False
