"""Starting numba-cuda's kernels on PyTorch's tensors and its current stream. Host memory goes to the simulator."""

import functools
import threading
from typing import Any

import torch
from numba import cuda

from tilesparse.backends.cuda.bins import Limits

_FEWEST_BLOCKS = 128  # numba-cuda warns of a smaller grid. A block without a row ends at once.
_MOST_THREADS = 512  # A kernel may then have 128 registers.
_simulator = threading.Lock()  # It keeps the running kernel in a global.


@functools.cache
def limits_of(device: str) -> Limits:
    """numba-cuda cannot ask for the larger shared memory that a kernel may opt in to."""
    if device == "cpu":
        return Limits(48 << 10, 8)  # Each thread is one of Python's.
    return Limits(torch.cuda.get_device_properties(device).shared_memory_per_block, _MOST_THREADS)


def launch(kernel: Any, device: str, blocks: int, threads: int, shared_bytes: int, *args: Any) -> None:
    """Queue a kernel. Tensors among `args`, or in tuples there, are passed as they are."""
    if device == "cpu":
        with _simulator:
            kernel[blocks, threads, 0, shared_bytes](*_viewed(args))
        return
    with torch.cuda.device(device), cuda.gpus[torch.device(device).index]:
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        kernel[max(blocks, _FEWEST_BLOCKS), threads, stream, shared_bytes](*_viewed(args))


def _viewed(arg: Any) -> Any:
    if isinstance(arg, tuple):
        return tuple(map(_viewed, arg))
    if not isinstance(arg, torch.Tensor):
        return arg
    return arg.numpy() if arg.is_cpu else cuda.as_cuda_array(arg, sync=False)
