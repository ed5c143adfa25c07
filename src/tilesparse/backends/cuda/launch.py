"""Launch numba-cuda kernels on PyTorch tensors and PyTorch's current stream. CPU tensors go to Numba's simulator."""

import functools
import threading
from typing import Any

import torch
from numba import cuda

from tilesparse.backends.cuda.bins import Limits

_FEWEST_BLOCKS = 128  # numba-cuda warns of a smaller grid. A block without a row ends at once.
_MOST_THREADS = 512  # This leaves each thread 128 registers.
_simulator = threading.Lock()  # The simulator keeps the running kernel in a global.


@functools.cache
def limits_of(device: str) -> Limits:
    """A device's default limits. numba-cuda cannot opt a kernel in to the larger shared memory."""
    if device == "cpu":
        return Limits(48 << 10, 8)  # The simulator runs each thread as a Python thread.
    return Limits(torch.cuda.get_device_properties(device).shared_memory_per_block, _MOST_THREADS)


def launch(kernel: Any, device: str, blocks: int, threads: int, shared_bytes: int, *args: Any) -> None:
    """Queue a kernel. Tensors among `args`, or in tuples there, are passed without a copy."""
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


def _mark(flags: Any) -> None:
    flags[0] = 1


def try_a_kernel(device: str) -> bool:
    """Compile and run the least of kernels, as the others would be."""
    flags = torch.zeros(1, dtype=torch.int32, device=device)
    launch(cuda.jit(_mark), device, 1, 1, 0, flags)
    return bool(flags.item())
