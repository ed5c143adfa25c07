"""The CPU's kernels for matrix products."""
