"""The CPU's kernels for operators on a matrix's indices."""
