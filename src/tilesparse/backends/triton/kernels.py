"""The Triton kernels under the names of the contract. They take PyTorch's tensors."""

from typing import Any

from torch import Tensor

from tilesparse.backends.contract import (
    AttentionKernels,
    Backend,
    GeometryKernels,
    MessageKernels,
    PreparedMatrix,
    ProductKernels,
)
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.backends.triton.geometry.farthest_points import farthest_points
from tilesparse.backends.triton.geometry.search import search
from tilesparse.backends.triton.messages.add_sample import add_sample
from tilesparse.backends.triton.messages.aggregate import aggregate, mean_divisors, row_counts
from tilesparse.backends.triton.messages.argmax import gather_argmax, scatter_argmax
from tilesparse.backends.triton.messages.attention import attention, attention_backward, fuses
from tilesparse.backends.triton.messages.edge_softmax import edge_softmax
from tilesparse.backends.triton.messages.row_schedule import RowSchedule, schedule_rows
from tilesparse.backends.triton.messages.sddmm import edge_combine, edge_dot
from tilesparse.backends.triton.messages.segment_mm import segment_mm, segment_outer
from tilesparse.backends.triton.products.spmm import HybridMatrix
from tilesparse.backends.triton.products.spmv import AmbMatrix
from tilesparse.formats.amb import Stages
from tilesparse.formats.csr import Array, Compressed, entries_at
from tilesparse.formats.hybrid import Hybrid
from tilesparse.formats.row_schedule import OrderedRows


class TritonKernels(
    Backend,
    ProductKernels[Tensor, Hybrid | Stages],
    MessageKernels[Tensor, RowSchedule],
    AttentionKernels[Tensor, RowSchedule],
    GeometryKernels[Tensor],
):
    aggregate = staticmethod(aggregate)
    row_counts = staticmethod(row_counts)
    mean_divisors = staticmethod(mean_divisors)
    gather_argmax = staticmethod(gather_argmax)
    scatter_argmax = staticmethod(scatter_argmax)
    edge_dot = staticmethod(edge_dot)
    edge_combine = staticmethod(edge_combine)
    edge_softmax = staticmethod(edge_softmax)
    segment_mm = staticmethod(segment_mm)
    segment_outer = staticmethod(segment_outer)
    add_sample = staticmethod(add_sample)

    fuses = staticmethod(fuses)
    attention = staticmethod(attention)
    attention_backward = staticmethod(attention_backward)

    search = staticmethod(search)
    farthest_points = staticmethod(farthest_points)

    def prepare(
        self, given: Compressed, layout: Hybrid | Stages | None, positions: Array | None
    ) -> PreparedMatrix[Tensor, Any]:
        entries = None if layout is None else entries_at(positions, given.entry_ids)
        if isinstance(layout, Stages):
            assert entries is not None
            return AmbMatrix(self.device, layout, entries, given.csr.nnz)
        return HybridMatrix(VectorOps(self.framework, self.device), given, layout, entries)

    def row_schedule(self, rows: OrderedRows) -> RowSchedule:
        return schedule_rows(self.device, rows)

    def scatters_by_transpose(self) -> bool:
        return True
