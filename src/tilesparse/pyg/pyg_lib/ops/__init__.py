"""pyg_lib's operators."""

from tilesparse.pyg.pyg_lib.ops.segments import grouped_matmul, index_sort, segment_matmul, softmax_csr

__all__ = ["grouped_matmul", "index_sort", "segment_matmul", "softmax_csr"]
