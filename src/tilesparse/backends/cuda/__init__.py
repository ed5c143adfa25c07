"""Kernels in numba-cuda, over PyTorch tensors, for what Triton cannot express: hash tables in shared memory."""
