"""Triton kernels for matrix products."""
