"""The functions of Python and NumPy that a kernel may call with run-time values, and what stands in for each."""

import functools
import math
from collections.abc import Callable

import numpy as np

from tilesparse.runtime.generator.arrays import ArrayValue, Size, allocate, larger, smaller
from tilesparse.runtime.generator.complexes import Complex
from tilesparse.runtime.generator.control import truth
from tilesparse.runtime.generator.loops import Range
from tilesparse.runtime.generator.values import FLOAT32, FLOAT64, INT64, DType, Scalar, Value, scalar


def _length(value: ArrayValue | tuple[object, ...]) -> Size:
    return value.shape[0] if isinstance(value, ArrayValue) else len(value)


def _range(*bounds: Size) -> Range:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return Range(start, stop, step)


def _extreme(choose: Callable[[Size, Size], Size]) -> Callable[..., Size]:
    def extreme(first: Size, second: Size, *others: Size) -> Size:
        return functools.reduce(choose, others, choose(first, second))

    return extreme


def _is_instance(value: object, kind: type | tuple[type, ...]) -> bool:
    if isinstance(value, Value | ArrayValue):
        raise TypeError("`isinstance` needs a constant")
    return isinstance(value, kind)


def _converter(plain: Callable[[float], object], dtype: DType) -> Callable[[float], object]:
    return lambda number: scalar(number, dtype) if isinstance(number, Scalar) else plain(number)


SUBSTITUTES: dict[object, Callable[..., object]] = {
    len: _length,
    range: _range,
    min: _extreme(smaller),
    max: _extreme(larger),
    isinstance: _is_instance,
    bool: truth,
    int: _converter(int, INT64),
    float: _converter(float, FLOAT64),
    np.float32: _converter(np.float32, FLOAT32),
    np.complex64: functools.partial(Complex, np.dtype(np.complex64)),
    np.complex128: functools.partial(Complex, np.dtype(np.complex128)),
    math.isnan: lambda number: number != number,
    math.log: lambda number: (
        scalar(number, FLOAT64).intrinsic("log") if isinstance(number, Scalar) else math.log(number)
    ),
    np.empty: allocate,
    np.zeros: functools.partial(allocate, zeroed=True),
}
