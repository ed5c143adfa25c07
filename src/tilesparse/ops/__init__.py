"""Operators between the public functions and the back ends: where each runs, and its gradient."""
