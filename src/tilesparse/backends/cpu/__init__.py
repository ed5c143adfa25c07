"""The CPU back end: Numba kernels with explicit SIMD vectors."""
