"""A CUDA driver that launches nothing, under the real Triton: `python -m benchmarks.device.stub_driver`.

It prints the time that a product spends in Python before its first launch. The functions of `torch.cuda` are stubs too,
and tensors are allocated on the CPU.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

import tilesparse as ts
import tilesparse.backends.triton.kernels  # before they are told that they are interpreted


class Launched(NamedTuple):
    at: float
    function: str
    grid: tuple[object, ...]
    arguments: tuple[object, ...]


class _Stream:
    def __init__(self, device: object = None) -> None:
        pass

    def record_event(self) -> None:
        pass

    def wait_event(self, event: None) -> None:
        pass


@contextmanager
def stub_driver() -> Iterator[list[Launched]]:
    """Tensors in host memory go to kernels that are compiled for an H100. It gives the list of their launches."""
    launches: list[Launched] = []

    def launcher(*args: object) -> None:
        launches.append(Launched(time.perf_counter(), str(args[4]), args[:3], args[9:]))

    utils = SimpleNamespace(
        load_binary=lambda name, *_: (name, name, 0, 0, 1024),
        unload_module=id,
        get_device_properties=lambda _: {"max_shared_mem": 227 << 10},
    )
    triton.runtime.driver.set_active(
        SimpleNamespace(
            utils=utils,
            launcher_cls=lambda *_: launcher,
            get_current_device=int,
            get_current_stream=int,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
        )
    )
    stream = _Stream()
    streams = SimpleNamespace(Stream=_Stream, current_stream=lambda _: stream, stream=nullcontext, device=nullcontext)
    with ExitStack() as patches, ts.use_backend("triton"):
        patches.enter_context(mock.patch("tilesparse.backends.triton.launch.INTERPRETED", True))
        for module in ("backends.triton.launch", "frameworks.torch.devices"):
            patches.enter_context(mock.patch(f"tilesparse.{module}.streams_of", {"cpu": streams}.get))
        yield launches


def products() -> dict[str, Callable[[], object]]:
    A = ts.datasets.generate("reddit", scale=0.005)
    X, hybrid = torch.ones(A.shape[1], 128, dtype=torch.float16), ts.plan(A, dtype="float16", strategy="hybrid")
    x, learnt, vectors = torch.ones(A.shape[1]), X.clone().requires_grad_(), ts.plan(A, 1, strategy="amb")
    return {
        "A @ X": lambda: A @ X,
        "P @ X, on both engines": lambda: hybrid @ X,
        "P @ x": lambda: vectors @ x,
        "P @ X, recorded for its gradient": lambda: hybrid @ learnt,
    }


def main() -> None:
    with stub_driver() as launches:
        for name, call in products().items():
            before, whole = [], []
            for _ in range(2000):
                launches.clear()
                started = time.perf_counter()
                call()
                whole.append(time.perf_counter() - started)
                before.append(launches[0].at - started)
            first, all_ = (1e6 * statistics.median(each) for each in (before, whole))
            print(f"{name}: {first:.1f} µs to the first of {len(launches)} launches, {all_:.1f} µs in all")


if __name__ == "__main__":
    main()
