"""Operands, reference products, and meters of time and memory, with which the commands check and measure."""
