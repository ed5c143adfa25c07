"""The CPU back end: generated kernels with explicit SIMD vectors."""
