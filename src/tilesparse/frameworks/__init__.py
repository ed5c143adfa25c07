"""Array frameworks behind one adapter. A framework is imported only once one of its arrays has turned up."""

from typing import Any

from tilesparse.frameworks import numpy
from tilesparse.frameworks.adapter import Framework

NAMES = ("numpy", "torch")


def framework_of(array: Any) -> Framework:
    """The adapter for an array. Lists, and whatever else NumPy can read, count as NumPy's."""
    return framework_named("torch") if hasattr(array, "__torch_function__") else numpy


def framework_named(name: str) -> Framework:
    """The adapter with one of `NAMES`."""
    if name == "numpy":
        return numpy
    import tilesparse.frameworks.torch as torch_adapter

    return torch_adapter


def convert(array: Any, target: Framework) -> Any:
    """The array in another framework. It may share memory with the original."""
    source = framework_of(array)
    return array if source is target else target.from_numpy(source.to_numpy(array))
