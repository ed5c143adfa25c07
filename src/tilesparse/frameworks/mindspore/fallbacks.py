"""NumPy fallbacks for MindSpore's operators: most take no integers or complex numbers, many no empty arrays.

Such arrays carry no gradient, so nothing is lost by leaving MindSpore.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES


def needs_numpy(array: Tensor) -> bool:
    """Whether this is a MindSpore tensor that is empty, or of a type that its device does not compute in."""
    framework = framework_of(array)
    if framework.NAME != "mindspore":
        return False
    if (framework.type_name(array), framework.device_of(array)) == ("float64", "ascend"):
        return not framework.is_live(array)
    return 0 in array.shape or framework.type_name(array) not in FLOAT_TYPES


def through_numpy(function: Callable[[Array], Any], array: Tensor) -> Tensor:
    """Apply `function` to the array in NumPy, and return the result in the array's framework and on its device."""
    framework = framework_of(array)
    result = convert_like(np.asarray(function(framework.to_numpy(array))), array)
    was_widened = (framework.type_name(array), framework.type_name(result)) == ("bfloat16", "float32")
    return framework.cast(result, "bfloat16") if was_widened else result
