"""Choosing the order in which rows are visited."""
