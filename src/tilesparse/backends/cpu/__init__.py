"""Numba kernels with explicit vectors."""
