"""Operators made of a framework's own gathers, batched matrix products and sums by id, for any device."""
