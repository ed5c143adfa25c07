"""Laying a matrix out for the CPU's kernels."""
