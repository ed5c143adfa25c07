"""Checks of the tensors that this layer reads itself. Native operators check the rest."""

import torch
from torch import Tensor


def check_tensors(**named: object) -> None:
    """Raise unless they are all PyTorch's."""
    for name, given in named.items():
        if not isinstance(given, Tensor):
            raise TypeError(f"{name} must be a PyTorch tensor, got {type(given).__name__}")


def check_ids(**named: Tensor) -> None:
    """Raise unless they are all vectors of int32 or int64."""
    check_tensors(**named)
    for name, ids in named.items():
        if ids.dtype not in (torch.int32, torch.int64):
            raise TypeError(f"{name} must be int32 or int64, got {ids.dtype}")
        if ids.dim() != 1:
            raise ValueError(f"{name} must be 1-D, got shape {tuple(ids.shape)}")


def check_per_edge(edges: int, **named: Tensor) -> None:
    """Raise unless they all have a row for each edge."""
    check_tensors(**named)
    for name, given in named.items():
        if given.shape[:1] != (edges,):
            raise ValueError(f"{name} must have a row for each of the {edges:,} edges, got shape {tuple(given.shape)}")


def endpoints(edge_index: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """The rows and the columns of an edge list."""
    check_tensors(**{name: edge_index})
    if edge_index.dim() != 2 or len(edge_index) != 2:
        raise ValueError(f"{name} must have shape (2, edges), got {tuple(edge_index.shape)}")
    row, col = edge_index.as_subclass(Tensor)
    check_ids(**{name: row})
    return row, col
