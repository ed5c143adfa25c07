"""The CPU's kernels for message passing."""
