"""The CPU's kernels under the names of the contract. They take NumPy arrays, with half types as 16-bit integers."""

from tilesparse.backends.contract import (
    AttentionKernels,
    Backend,
    GeometryKernels,
    MessageKernels,
    OuterKernels,
    ProductKernels,
    StructureKernels,
    UnsortedKernels,
)
from tilesparse.backends.cpu.geometry.farthest_points import farthest_points
from tilesparse.backends.cpu.geometry.grid import bounds, grid_cells
from tilesparse.backends.cpu.geometry.search import search
from tilesparse.backends.cpu.messages.add_sample import add_sample
from tilesparse.backends.cpu.messages.aggregate import aggregate, mean_divisors, row_counts
from tilesparse.backends.cpu.messages.argmax import gather_argmax, scatter_argmax, scatter_winners
from tilesparse.backends.cpu.messages.attention import attention, attention_backward, fuses
from tilesparse.backends.cpu.messages.edge_softmax import edge_softmax
from tilesparse.backends.cpu.messages.gates import gated_sum, gatv2_scores
from tilesparse.backends.cpu.messages.outer import outer_sum, shared_dot, sum_of_heads
from tilesparse.backends.cpu.messages.row_schedule import schedule_rows
from tilesparse.backends.cpu.messages.scatter import gather, scatter, scatters_directly
from tilesparse.backends.cpu.messages.sddmm import edge_combine, edge_dot
from tilesparse.backends.cpu.messages.segment_mm import segment_mm, segment_outer
from tilesparse.backends.cpu.products.prepared import CpuMatrix
from tilesparse.backends.cpu.products.spgemm import spgemm
from tilesparse.backends.cpu.structure.convert import compress, expand_rows, is_canonical, sort_columns
from tilesparse.backends.cpu.structure.filtering import filter_entries
from tilesparse.backends.cpu.structure.lookup import find_entries, first_fault, locate, to_block
from tilesparse.backends.cpu.structure.matching import match
from tilesparse.backends.cpu.structure.merging import merge_rows
from tilesparse.backends.cpu.structure.random_walk import random_walk
from tilesparse.backends.cpu.structure.rows import row_lengths
from tilesparse.backends.cpu.structure.sample_neighbors import NodeTable
from tilesparse.backends.cpu.structure.sampling import draw_by_weight, draw_evenly, topk
from tilesparse.backends.cpu.structure.selection import take_rows
from tilesparse.backends.cpu.structure.traversal import bfs
from tilesparse.formats.amb import Amb
from tilesparse.formats.cpu_tiles import CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.formats.row_schedule import RowSchedule


class CpuKernels(
    Backend,
    ProductKernels[Array, CpuTiles | Amb],
    MessageKernels[Array, RowSchedule],
    OuterKernels[Array, RowSchedule],
    UnsortedKernels[Array, Array],
    AttentionKernels[Array, RowSchedule],
    StructureKernels[Array],
    GeometryKernels[Array],
):
    prepare = staticmethod(CpuMatrix)
    spgemm = staticmethod(spgemm)

    row_schedule = staticmethod(schedule_rows)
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

    outer_sum = staticmethod(outer_sum)
    sum_of_heads = staticmethod(sum_of_heads)
    shared_dot = staticmethod(shared_dot)

    scatters_directly = staticmethod(scatters_directly)
    scatter = staticmethod(scatter)
    scatter_winners = staticmethod(scatter_winners)
    gather = staticmethod(gather)

    fuses = staticmethod(fuses)
    attention = staticmethod(attention)
    attention_backward = staticmethod(attention_backward)

    compress = staticmethod(compress)
    expand_rows = staticmethod(expand_rows)
    sort_columns = staticmethod(sort_columns)
    row_lengths = staticmethod(row_lengths)
    take_rows = staticmethod(take_rows)
    is_canonical = staticmethod(is_canonical)
    filter_entries = staticmethod(filter_entries)
    merge_rows = staticmethod(merge_rows)
    first_fault = staticmethod(first_fault)
    locate = staticmethod(locate)
    find_entries = staticmethod(find_entries)
    to_block = staticmethod(to_block)
    draw_evenly = staticmethod(draw_evenly)
    draw_by_weight = staticmethod(draw_by_weight)
    topk = staticmethod(topk)
    bfs = staticmethod(bfs)
    random_walk = staticmethod(random_walk)
    node_set = staticmethod(NodeTable)
    match = staticmethod(match)

    bounds = staticmethod(bounds)
    search = staticmethod(search)
    farthest_points = staticmethod(farthest_points)
    grid_cells = staticmethod(grid_cells)

    def scatters_by_transpose(self) -> bool:
        return False
