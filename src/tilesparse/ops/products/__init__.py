"""Sparse times dense, and sparse times sparse, with their gradients."""
