"""The vector operations that the CPU's kernels are written in."""
