"""The collectives that keep every rank's copy of an embedding table alike. In one process they do nothing."""

import torch
import torch.distributed as dist
from torch import Tensor


def rank_and_size() -> tuple[int, int]:
    """As in DGL, -1 and 0 without `torch.distributed`."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else (-1, 0)


def copy_from_first_rank(tensor: Tensor, world_size: int) -> None:
    """Overwrite a tensor with rank 0's."""
    if world_size > 1:
        sent = _sendable(tensor)
        dist.broadcast(sent, 0)
        tensor.copy_(sent)


def rows_of_all_ranks(rows: Tensor, world_size: int) -> Tensor:
    """Every rank's rows end to end, in the order of the ranks. Their numbers may differ."""
    if world_size <= 1:
        return rows
    counts = [int(each) for each in _gathered(torch.tensor([len(rows)]), world_size)]
    if not any(counts):
        return rows
    padded = torch.cat([rows, rows.new_zeros(max(counts) - len(rows), *rows.shape[1:])])
    parts = zip(_gathered(padded, world_size), counts, strict=True)
    return torch.cat([part[:count] for part, count in parts]).to(rows.device)


def _gathered(tensor: Tensor, world_size: int) -> list[Tensor]:
    sent = _sendable(tensor)
    parts = [torch.empty_like(sent) for _ in range(world_size)]
    dist.all_gather(parts, sent)
    return parts


def _sendable(tensor: Tensor) -> Tensor:
    """The tensor on a kind of device that the process group serves: NCCL, for one, takes nothing from the host."""
    served = [pair.partition(":")[0] for pair in dist.get_backend_config().split(",")]
    return (tensor if tensor.device.type in served else tensor.to(served[0])).contiguous()
