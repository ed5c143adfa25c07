"""The CPU's kernels for clouds of points."""
