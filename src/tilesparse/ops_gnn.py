"""The two operators of ops-gnn, Ascend's library for graph neural networks, for any framework and device."""

from tilesparse.api.messages.add_sample import add_sample
from tilesparse.api.messages.segment_max_csr import segment_max_csr

__all__ = ["add_sample", "segment_max_csr"]
