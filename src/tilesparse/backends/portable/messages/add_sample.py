"""The sum of two arrays, number by number."""

from typing import Any


def add_sample(first: Any, second: Any) -> Any:
    """For vectors of one length and type."""
    return first + second
