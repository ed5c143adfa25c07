"""Launch Triton kernels on the operand's device and the caller's stream. Nothing here synchronises with the device."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import triton
from triton.runtime.jit import JITFunction

from tilesparse.frameworks.torch.devices import streams_of

# Whether Triton's interpreter is on. Triton decides that as it decorates each kernel, so a dummy is decorated here.
INTERPRETED = not isinstance(triton.jit(streams_of), JITFunction)

_interpreter = threading.Lock()  # The interpreter keeps the running program's id in a global.
_local = threading.local()


def launch(kernel: Any, programs: int, *args: Any, **constants: Any) -> None:
    """Queue a kernel on the current stream."""
    kernel[(programs,)](*args, **constants, enable_fp_fusion=True)  # Triton's default is changing.


@contextmanager
def on_device(device: str) -> Iterator[None]:
    """Make `device` current, since Triton launches there wherever its arguments are. The interpreter takes a lock."""
    streams = streams_of(device)
    with _interpreter if streams is None else streams.device(device):
        yield


def together(device: str, aside: Callable[[], None], here: Callable[[], None]) -> None:
    """Launch `aside` on a side stream and `here` on the current one, forking from and rejoining the current stream.

    Graph capture can record this, and memory allocated on the current stream needs no further care. Each thread has its
    own side stream, since one thread's capture would otherwise record another's work.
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
