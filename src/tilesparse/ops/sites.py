"""Where operators on a structure run: in the CPU's kernels, or in the operators of a device's own framework."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from tilesparse.backends.portable.vector_ops import Vectors
from tilesparse.frameworks import convert
from tilesparse.frameworks.adapter import STREAMED, Framework
from tilesparse.frameworks.numpy import adapter as numpy


class Site:
    """There is one for each back end, framework and device. The CPU's arrays are NumPy's."""

    def __init__(self, backend: str, framework: Framework, device: str) -> None:
        self.backend, self.framework, self.device, self.vectors = backend, framework, device, Vectors(framework, device)

    def run(self, name: str, *args: Any) -> Any:
        """Call the back end's `module.function`."""
        function = _function(self.backend, name)
        return function(*args) if self.backend == "cpu" else function(self.vectors, *args)

    def fetch(self, array: Any) -> Any:
        """An array of anywhere, here. It may share the original's memory."""
        return convert(array, self.framework, self.device)

    def settle(self) -> None:
        """Wait for arrays that will be kept, so that any stream may read them."""
        if self.device.startswith(STREAMED):
            self.framework.synchronize(self.device)


@functools.cache
def _function(backend: str, name: str) -> Any:
    module, function = name.split(".")
    family = "products" if module == "spgemm" else "structure"
    return getattr(importlib.import_module(f"tilesparse.backends.{backend}.{family}.{module}"), function)


HOST = Site("cpu", numpy, "cpu")
_portable: Callable[..., Site] = functools.cache(functools.partial(Site, "portable"))


def site_of(framework: Framework, device: str, forced: str | None) -> Site:
    """The site for indices of a framework and device. Triton has no kernels for these operators."""
    return HOST if forced == "cpu" or (device, forced) == ("cpu", None) else _portable(framework, device)
