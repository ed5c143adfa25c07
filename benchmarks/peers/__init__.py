"""Peers that only these benchmarks need: DGL, PyG, and PyTorch's operators for message passing."""
