"""The exponential of a vector."""

import math

import numpy as np

from tilesparse.runtime.generator import Vector, fma, where

# By a float's size in bytes: the integers of that size, its fraction bits, its exponent bias, and the Taylor terms.
_FLOATS = {4: (np.int32, 23, 127, 8), 8: (np.int64, 52, 1023, 14)}
_LN2 = (0.693359375, -2.121944400546905827679e-4)  # ln 2 in two parts; the first's multiples are exact.


def exp(power: Vector) -> Vector:
    """Within two roundings, for arguments not much above 0. Subnormal results flush to 0; NaN stays."""
    integers, fraction, bias, terms = _FLOATS[power.dtype.itemsize]
    # Adding this large constant rounds the base-2 exponent to an integer, and leaves it, biased, in the low bits.
    rounder = power.filled(1.5 * 2**fraction + bias)
    shifted = fma(power, 1 / math.log(2), rounder)
    whole, rest = shifted - rounder, power
    for part in _LN2:
        rest = fma(whole, -part, rest)
    series = power.filled(1 / math.factorial(terms - 1))
    for term in reversed(range(terms - 1)):
        series = fma(series, rest, power.filled(1 / math.factorial(term)))
    two_to_whole = (shifted.view(integers) << fraction).view(power.dtype)
    return where(power < (1.5 - bias) * math.log(2), power.filled(0), series * two_to_whole)
