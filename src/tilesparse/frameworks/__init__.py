"""Array frameworks behind one adapter. A framework is imported only once one of its arrays has turned up."""

import sys
from typing import Any

import numpy as np

from tilesparse.frameworks import numpy
from tilesparse.frameworks.adapter import Framework

NAMES = ("numpy", "torch")
_PACKAGE = sys.modules[__name__]


def framework_of(array: Any) -> Framework:
    """The adapter for an array. Lists, and whatever else NumPy can read, count as NumPy's."""
    if isinstance(array, np.ndarray) or not hasattr(type(array), "__torch_dispatch__"):
        return numpy
    return getattr(_PACKAGE, "torch", None) or framework_named("torch")  # An import statement takes a microsecond.


def framework_named(name: str) -> Framework:
    """The adapter with one of `NAMES`."""
    if name == "numpy":
        return numpy
    import tilesparse.frameworks.torch as torch_adapter

    return torch_adapter


def convert(array: Any, target: Framework) -> Any:
    """The array in another framework. It may share memory with the original. NumPy gets bfloat16 as float32."""
    source = framework_of(array)
    if source is target:
        return array
    converted = target.from_numpy(source.to_numpy(array))
    return converted if target is numpy else target.cast(converted, source.type_name(array))
