"""Vectors that name each point's cloud, as the pointers that the operators take."""

import torch
from torch import Tensor


def pointers(batch: Tensor | None, points: Tensor, batch_size: int | None, name: str) -> Tensor:
    """Without a batch, every point is in cloud 0."""
    if batch is None:
        return torch.tensor([0, points.size(0)])
    if batch.dim() != 1 or batch.size(0) != points.size(0):
        raise ValueError(f"{name} must have shape [{points.size(0)}], an item for each point, got {list(batch.shape)}")
    if batch.size(0) == 0:
        return torch.zeros(1 if batch_size is None else batch_size + 1, dtype=torch.long)
    if bool((batch[1:] < batch[:-1]).any()):
        raise ValueError(f"{name} must be sorted")
    first, last = int(batch[0]), int(batch[-1])
    clouds = last + 1 if batch_size is None else batch_size
    if first < 0 or last >= clouds:
        raise ValueError(f"{name} must be from 0 to {clouds - 1}, got ids from {first} to {last}")
    return torch.searchsorted(batch.contiguous(), torch.arange(clouds + 1, device=batch.device))


def along_flow(pairs: Tensor, flow: str) -> Tensor:
    """Pairs of a query and its neighbour, as edges."""
    if flow not in ["source_to_target", "target_to_source"]:
        raise ValueError(f"flow must be 'source_to_target' or 'target_to_source', got '{flow}'")
    return pairs.flip(0) if flow == "source_to_target" else pairs
