"""Exact sums of integers and counts of entries. Narrow integers would overflow, and float32 stops counting at 2**24."""

from collections.abc import Callable
from functools import partial

from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy

FLOAT32_COUNTS = 2**24  # Adding one to this changes nothing in float32.
_NARROW_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32))


def widened_integer(type_name: str, *, is_signed: bool = False) -> str:
    """The 64-bit type in which `numpy.sum` adds a narrower integer. Any other type stays."""
    if type_name not in _NARROW_INTEGERS:
        return type_name
    return "uint64" if type_name.startswith("u") and not is_signed else "int64"


def integer_sum_type(array: Tensor) -> str:
    """`widened_integer` for an array's type. Tensors get int64, as from `torch.sum`: few operators support uint64."""
    framework = framework_of(array)
    return widened_integer(framework.type_name(array), is_signed=framework.NAME != "numpy")


def sum_exactly(summation: Callable[[Tensor], Tensor], values: Tensor, are_ones: bool) -> Tensor:
    """`summation(values)`, in the values' type if that holds every sum, and otherwise in 64 bits.

    `are_ones` says that the values are a pattern's ones, whose sums are counts and must be exact. Other
    floating-point sums round as usual.
    """
    if needs_numpy(values):
        return through_numpy(partial(sum_exactly, summation, are_ones=are_ones), values)
    framework = framework_of(values)
    element = framework.type_name(values)
    wide = "float64" if are_ones and values.shape[0] > FLOAT32_COUNTS else integer_sum_type(values)
    if wide == element:
        return summation(values)
    return narrowed_if_exact(summation(framework.cast(values, wide)), element)


def narrowed_if_exact(sums: Tensor, type_name: str) -> Tensor:
    """The sums in a narrower type, unless that would change one."""
    framework = framework_of(sums)
    narrow = framework.cast(sums, type_name)
    return narrow if (framework.cast(narrow, framework.type_name(sums)) == sums).all() else sums
