"""Triton kernels for message passing."""
