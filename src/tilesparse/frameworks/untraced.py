"""Keep `torch.compile` out of code that needs real numbers."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tilesparse.frameworks.torch_private_modules import COMPILER

F = TypeVar("F", bound=Callable[..., Any])


def untraced(function: F) -> F:
    """Inside a compiled function, end the graph at this call and run it as plain Python.

    PyTorch would otherwise follow it through NumPy and into the kernel generator. `torch.compiler.disable` is applied
    only once the compiler is loaded, because applying it in advance would import PyTorch.
    """
    shielded: list[Callable[..., Any]] = []

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if COMPILER not in sys.modules:
            return function(*args, **kwargs)
        if not shielded:
            shielded.append(sys.modules["torch"].compiler.disable(function))
        return shielded[0](*args, **kwargs)

    return cast(F, call)
