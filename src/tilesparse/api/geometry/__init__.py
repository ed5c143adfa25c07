"""Operators on clouds of points: searches, sampling and clustering."""
