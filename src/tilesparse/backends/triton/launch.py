"""Starting kernels on the operand's device and the caller's stream. Nothing here waits for the device."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import triton
from triton.runtime.jit import JITFunction

from tilesparse.frameworks.torch.devices import streams_of

# Triton decides this as it decorates each kernel.
INTERPRETED = not isinstance(triton.jit(streams_of), JITFunction)

_interpreter = threading.Lock()  # It keeps the running program's number in a global.
_local = threading.local()


def launch(kernel: Any, programs: int, *args: Any, **constants: Any) -> None:
    """Queue a kernel on the current stream."""
    kernel[(programs,)](*args, **constants, enable_fp_fusion=True)  # Triton's default is changing.


@contextmanager
def on_device(device: str) -> Iterator[None]:
    """Triton launches on the current device, whichever its arguments are on."""
    streams = streams_of(device)
    with _interpreter if streams is None else streams.device(device):
        yield


def together(device: str, aside: Callable[[], None], here: Callable[[], None]) -> None:
    """Launch two pieces of work that may overlap. Both follow the current stream's past, and precede its future.

    A graph can capture this, and memory of the current stream needs no further care. Each thread has a side stream
    of its own, since one thread's capture would draw in another's work.
    """
    streams = streams_of(device)
    if streams is None:
        aside()
        here()
        return
    sides = vars(_local)
    if device not in sides:
        sides[device] = streams.Stream(device)
    current, side = streams.current_stream(device), sides[device]
    side.wait_event(current.record_event())
    try:
        with streams.stream(side):
            aside()
        here()
    finally:
        current.wait_event(side.record_event())
