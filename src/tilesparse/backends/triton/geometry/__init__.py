"""The Triton kernels for clouds of points."""
