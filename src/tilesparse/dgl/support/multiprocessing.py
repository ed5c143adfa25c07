"""`dgl.multiprocessing`: PyTorch's, with a process that may be forked after OpenMP has run, and shared tensors."""

import math
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing
from torch import Tensor

__all__ = ["Process", "call_once_and_share", "shared_tensor"]

_MEMORY = Path("/dev/shm")


def __getattr__(name: str) -> object:
    return getattr(torch.multiprocessing, name)


class Process(torch.multiprocessing.Process):
    """It runs its target in a new thread, since the thread that was forked would wait for its parent's OpenMP team."""

    def run(self) -> None:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(super().run).result()


def shared_tensor(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    """One tensor of zeros for all ranks of `torch.distributed`, which must be on one machine and must all call this."""
    with ExitStack() as files:
        names: list[str | None] = [None]
        if dist.get_rank() == 0:
            file = files.enter_context(tempfile.NamedTemporaryFile(dir=_MEMORY if _MEMORY.is_dir() else None))
            file.truncate(math.prod(shape) * dtype.itemsize)
            names = [file.name]
        dist.broadcast_object_list(names)
        tensor = torch.from_file(str(names[0]), shared=True, size=math.prod(shape), dtype=dtype).view(*shape)
        dist.barrier()  # The memory outlives the file's name once every rank has mapped it.
    return tensor


def call_once_and_share(func: Callable[[], Tensor], shape: Sequence[int], dtype: torch.dtype, rank: int = 0) -> Tensor:
    """What `func` returns on one rank, as a tensor that all share."""
    tensor = shared_tensor(shape, dtype)
    if dist.get_rank() == rank:
        tensor.copy_(func())
    dist.barrier()
    return tensor
