"""Checks of arguments. Each error names the argument, what was expected and what was given."""

import numbers
import operator
import sys
from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.formats.scoring import KEY_HALF
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import TYPES, Framework
from tilesparse.frameworks.numpy import adapter as numpy_adapter
from tilesparse.runtime.limits import check_dimensions, check_fits, memory_bytes

_PRIMES = (2**31 - 1, 2**31 - 19)


def check_count(value: object, name: str, lowest: int, highest: int | None = None) -> int:
    """The value as an `int` from `lowest` to `highest`. Booleans are refused."""
    try:
        number = None if isinstance(value, (bool, np.bool_)) else operator.index(cast(int, value))
    except TypeError:
        number = None
    if number is None:
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if number < lowest or (highest is not None and number > highest):
        expected = f"at least {lowest}" if highest is None else f"from {lowest} to {highest:,}"
        raise ValueError(f"{name} must be {expected}, got {number:,}")
    return number


def check_number(value: object, name: str) -> complex:
    """A number or a 0-D array as a Python number, which does not promote an array that it multiplies."""
    if type(value) is float or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if getattr(value, "ndim", None) == 0 and not framework_of(value).needs_gradient(cast(Tensor, value)):
        value = cast(Tensor, value).item()
    if isinstance(value, numbers.Integral):
        if abs(int(value)) > sys.float_info.max:
            raise ValueError(f"{name} must fit in float64, got an integer of {int(value).bit_length():,} bits")
        return int(value)
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{name} must be a number, got {type(value).__name__}")
    return float(value) if isinstance(value, numbers.Real) else complex(value)


def check_choice(value: object, name: str, choices: Collection[object]) -> None:
    """Raise unless the value is one of `choices`, which are strings, booleans or None."""
    if not (value is None or isinstance(value, (str, bool, np.bool_))) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_shape(shape: Sequence[int] | Tensor) -> tuple[int, int]:
    """A matrix's shape as two integers within the limit on dimensions."""
    if not (isinstance(shape, Sequence) or getattr(shape, "ndim", None) == 1) or len(cast("Sequence[int]", shape)) != 2:
        raise ValueError(f"shape must be (rows, cols), got {shape!r}")
    rows, cols = check_count(shape[0], "shape[0]", 0), check_count(shape[1], "shape[1]", 0)
    check_dimensions(rows, cols, "the matrix")
    return rows, cols


def type_name_of(dtype: object, name: str) -> str:
    """NumPy's name for a type given in any framework's terms."""
    spelled = str(dtype).removeprefix("torch.")
    if spelled in TYPES:
        return spelled
    if type(dtype).__module__.startswith("mindspore.") and spelled.lower() in TYPES:
        return spelled.lower()
    try:
        parsed = np.dtype(spelled if str(dtype).startswith("torch.") else cast(str, dtype))
    except (SyntaxError, TypeError, ValueError):
        parsed = np.dtype(object)
    if dtype is None or not numpy_adapter.is_supported(parsed):
        raise TypeError(f"{name} must be a numeric type of at most double precision, got {dtype!r}")
    return parsed.name


def integers(given: object, name: str) -> Tensor:
    """The argument as a 1-D integer array in its own framework. An empty one may have any type, as `[]` is float64."""
    framework = framework_of(given)
    array = framework.accept(given, name)
    shape = array.shape
    if len(shape) != 1:
        raise ValueError(f"{name} must be 1-D, got shape {tuple(shape)}")
    if not framework.is_tracing() and 8 * shape[0] > memory_bytes():
        check_fits(8 * shape[0], f"{name}, with {shape[0]:,} items,")
    if not framework.type_name(array).startswith(("int", "uint")) and shape[0]:
        raise TypeError(f"{name} must hold integers, got {framework.type_name(array)}")
    return array


def integer_vector(given: object, name: str) -> Array:
    """The argument as a 1-D NumPy array of integers, which may share the caller's memory."""
    array = integers(given, name)
    return framework_of(array).to_numpy(array) if array.shape[0] else np.empty(0, np.int64)


def key_of(seed: int | None) -> int | None:
    """Hash a seed to the 62-bit key of a counter-based random generator.

    Both halves of the key differ widely between neighbouring seeds. The hash uses plain integer arithmetic, so that
    `torch.compile` can trace it.
    """
    if seed is None:
        return None
    number = seed if type(seed) is int and 0 <= seed < 2**63 else check_count(seed, "seed", 0, 2**64 - 1)
    low, high = ((number % prime * 1_583_458_089 + 784_588_716) % prime for prime in _PRIMES)
    return high * KEY_HALF + low


def generator_of(seed: int | None, framework: Framework) -> np.random.Generator:
    """A generator on the host. Without a seed, it takes one from the generator that the framework's users seed."""
    if seed is None:
        seed = int(framework.random_bits(framework.ones((1,), "int64", "cpu")).item())
    return np.random.default_rng(check_count(seed, "seed", 0, 2**64 - 1))
