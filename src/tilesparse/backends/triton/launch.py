"""Launch Triton kernels on the operand's device and the caller's stream. Nothing here synchronises with the device."""

import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

import triton
from torch import Tensor
from triton.compiler import CompiledKernel
from triton.runtime.jit import JITFunction

from tilesparse.backends.triton.targets import Target
from tilesparse.frameworks.torch.devices import native_device, record_event, streams_of
from tilesparse.runtime.tuning import tuning_of

T = TypeVar("T")

# Whether Triton's interpreter is on. Triton decides that as it decorates each kernel, so a dummy is decorated here.
INTERPRETED = not isinstance(triton.jit(record_event), JITFunction)

_MOST_KINDS = 64
_interpreter = threading.Lock()  # The interpreter keeps the running program's id in a global.
_local = threading.local()


def launch(kernel: Any, programs: int, *args: Any, **constants: Any) -> object:
    """Queue a kernel on the current stream."""
    return kernel[(programs,)](*args, **constants, enable_fp_fusion=True)  # Triton's default is changing.


class Launch:
    """A launch that is repeated, with other arrays as its first arguments. They keep their types, and are aligned.

    Triton would inspect every argument of every call to find the kernel's code. On CUDA, only the first call does so.
    """

    def __init__(self, kernel: Any, programs: int, *fixed: object, **constants: object) -> None:
        self._kernel, self._programs, self._fixed, self._constants = kernel, programs, fixed, constants
        self._compiled: Callable[..., None] | None = None
        self._rest = *fixed, *(constants[name] for name in kernel.arg_names if name in constants)

    def __call__(self, *arrays: Tensor) -> None:
        if self._compiled is not None:
            self._compiled(*arrays, *self._rest)
            return
        code = launch(self._kernel, self._programs, *arrays, *self._fixed, **self._constants)
        if isinstance(code, CompiledKernel) and code.metadata.target.backend == "cuda":
            self._compiled = code[self._programs, 1, 1]


class LaunchCache(Generic[T]):
    """A matrix's launches for the last kinds of operand, under the tuning that is in use."""

    def __init__(self, target: Target) -> None:
        self._model, self._tuning, self._known = target.model, tuning_of(target.model), dict[Hashable, T]()

    def get(self, key: Hashable, make: Callable[..., T], *args: object) -> T:
        if (tuning := tuning_of(self._model)) is not self._tuning or len(self._known) > _MOST_KINDS:
            self._tuning, self._known = tuning, {}
        return self._known.get(key) or self._known.setdefault(key, make(*args))


def on_device(device: str) -> AbstractContextManager[object]:
    """Make `device` current, since Triton launches there wherever its arguments are. The interpreter takes a lock."""
    streams = streams_of(device)
    return _interpreter if streams is None else streams.device(native_device(device))


def together(device: str, aside: Callable[[], None], here: Callable[[], None]) -> None:
    """Launch `here` on the current stream and `aside` on a side stream, which forks from that and rejoins it.

    So memory allocated on the current stream needs no further care, and a graph capture takes both streams. Each
    thread has its own side stream, since one thread's capture would otherwise record another's work.
    """
    streams = streams_of(device)
    if streams is None:
        aside()
        here()
        return
    sides = vars(_local)
    if device not in sides:
        sides[device] = streams.Stream(device)
    current, side = streams.current_stream(native_device(device)), sides[device]
    fork = current.record_event()
    here()  # first, so that the device works while the host changes streams
    side.wait_event(fork)
    try:
        with streams.stream(side):
            aside()
    finally:
        current.wait_event(side.record_event())
