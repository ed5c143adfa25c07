"""Array frameworks behind one adapter. A framework is imported only once one of its arrays has turned up."""

import sys
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.frameworks import numpy
from tilesparse.frameworks.adapter import Framework

NAMES = ("numpy", "torch", "mindspore")
_PACKAGE = sys.modules[__name__]


def framework_of(array: Any) -> Framework:
    """The adapter for an array. Lists, and whatever else NumPy can read, count as NumPy's."""
    if isinstance(array, np.ndarray):
        return numpy
    if hasattr(type(array), "__torch_dispatch__"):
        return framework_named("torch")
    if hasattr(type(array), "asnumpy") and isinstance(array, getattr(sys.modules.get("mindspore"), "Tensor", ())):
        return framework_named("mindspore")
    return numpy


def is_sparse(x: Any) -> bool:
    """Whether an operand is a sparse matrix, of ours or of another library. Every `@` asks, so it loads no adapter."""
    if isinstance(x, np.ndarray):
        return False
    if hasattr(type(x), "__torch_dispatch__"):
        return x.layout != sys.modules["torch"].strided and not x.is_nested
    return hasattr(x, "nnz") or (hasattr(x, "indices") and framework_of(x) is numpy)


def framework_named(name: str) -> Framework:
    """The adapter with one of `NAMES`."""
    if name == "numpy":
        return numpy
    if name == "torch":
        # An import statement takes a microsecond. A compiler's second trace must take the same path as its first.
        module = sys.modules.get("torch")
        if (
            module is not None
            and not module.compiler.is_dynamo_compiling()
            and (loaded := getattr(_PACKAGE, "torch", None))
        ):
            return loaded  # type: ignore[no-any-return]
        import tilesparse.frameworks.torch as torch_adapter

        return torch_adapter
    import tilesparse.frameworks.mindspore as mindspore_adapter

    return mindspore_adapter


def convert(array: Any, target: Framework, device: str | None = None) -> Any:
    """The array in another framework, and on `device` if that is given. It may share memory with the original.

    NumPy gets bfloat16 as float32.
    """
    source = framework_of(array)
    if source is not target:
        element, array = source.type_name(array), target.from_numpy(source.to_numpy(array))
        if target is not numpy:
            array = target.cast(array, element)
    return array if device is None else target.move(array, device)


def beside(array: Any, model: Any) -> Any:
    """The array in the framework and on the device of `model`."""
    target = framework_of(model)
    return convert(array, target, target.device_of(model))


def upload(framework: Framework, device: str, array: Array) -> Any:
    """A NumPy array that nobody will write to, on a device."""
    return framework.move(framework.from_numpy(array), device)
