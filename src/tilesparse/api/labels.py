"""The names of a matrix's nodes."""

from typing import Any

import numpy as np

from tilesparse.formats.csr import Array


def own_labels(labels: Any, shape: tuple[int, int]) -> Array:
    """A private array with a string or an integer for each node of a square matrix."""
    is_mixed = isinstance(labels, list | tuple) and len({isinstance(name, str) for name in labels}) > 1
    names = np.array(labels, object if is_mixed else None)  # NumPy would turn the numbers into strings.
    names = names.astype(object) if names.dtype.kind == "T" else names  # These have no read-only view.
    if (*names.shape, *names.shape) != shape:
        raise ValueError(f"labels must name each node of a square matrix, got {names.shape} for {shape}")
    if names.dtype.kind not in "iuU" and not all(isinstance(name, str | int) for name in names):
        raise TypeError(f"labels must be strings or integers, got {names.dtype}")
    return names
