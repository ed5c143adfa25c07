"""A fast parser for lines of plain numbers in large text files. It rejects anything else, for a slower reader."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.generator import inline, kernel, load, lowest_bit

_LINE_END, _TAB, _BLANK, _QUOTE, _HASH, _PERCENT, _PLUS, _COMMA, _MINUS, _POINT, _E = b'\n\t "#%+,-.e'
_MOST_EXPONENT = 250  # Within it, no step below overflows or underflows.
_TENS = 10 ** np.arange(19)
_ID, _NUMBER, _UNUSED = range(3)


@functools.cache
def _powers_of_ten() -> Array:
    """Each power of ten as a double-double: a sum of two floats, accurate to 106 bits."""
    powers = (Fraction(10) ** exponent for exponent in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1))
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in powers])


@inline
def _upper_half(number: float) -> float:
    """Veltkamp's split: the leading 26 bits of a float, so that products of two such halves are exact."""
    spread = number * 134217729.0
    return spread - (spread - number)


@inline
def _scaled(digits: int, more: float, power: float, rest_of_power: float) -> float:
    """`(digits + more) * (power + rest_of_power)`, correctly rounded, or NaN if that is too close to call."""
    high = float(digits)
    product, a, b = high * power, _upper_half(high), _upper_half(power)
    error = ((a * b - product) + a * (power - b) + (high - a) * b) + (high - a) * (power - b)  # Dekker's product
    error += high * rest_of_power + (float(digits - int(high)) + more) * power
    doubt = product * 2.0**-80  # `more` is off by 2**-50 at most, and then `digits` is over 2**33.
    return product + error if product + (error + doubt) == product + (error - doubt) else math.nan


@inline
def _digits(text: Array, at: int) -> tuple[int, int]:
    """Parse up to 8 digits at once in a 64-bit word (SWAR). Returns their value and their count."""
    word = int(load(text, at, 8).view(np.int64).lane(0)) ^ 0x3030303030303030
    count = lowest_bit((word + 0x7676767676767676) & -0x7F7F7F7F7F7F7F80) >> 3  # ASCII above 9 reaches the top bit.
    word = word << 32 - 4 * count << 32 - 4 * count
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10_000 + (word >> 32)) & 0xFFFFFFFF, count


@inline
def _past_sign(text: Array, at: int) -> tuple[int, int]:
    """The sign, 1 or -1, and where the digits start. It is branchless, since signs are unpredictable."""
    is_minus = text[at] == _MINUS
    return 1 - 2 * is_minus, at + (is_minus | (text[at] == _PLUS))


@inline
def _number(text: Array, at: int, powers: Array) -> tuple[float, int]:
    """Parse the number at `at`: its value or NaN, and its end. The caller rejects it if a digit still follows."""
    sign, start = _past_sign(text, at)
    digits, count = _digits(text, start)
    at = start + count
    if count == 8:
        later, count = _digits(text, at)
        digits, at = digits * _TENS[count] + later, at + count
    has_point = text[at] == _POINT
    if not has_point and text[at] | 32 != _E:
        return sign * float(digits) if at > start else math.nan, at
    exponent, more, weight, count, at = 0, 0.0, 1.0, 8 * has_point, at + has_point
    while count == 8:
        later, count = _digits(text, at)
        if weight == 1 and digits < _TENS[18 - count]:
            digits, exponent = digits * _TENS[count] + later, exponent - count
        else:  # Past 18 digits, the rest is a fraction of the last one.
            weight /= _TENS[count]
            more += weight * later
        at += count
    is_whole = at - start > has_point
    if text[at] | 32 == _E:
        direction, at = _past_sign(text, at + 1)
        written, count = _digits(text, at)
        exponent, at, is_whole = exponent + direction * written, at + count, is_whole and count > 0
    if not is_whole or abs(exponent) > _MOST_EXPONENT:
        return math.nan, at
    if digits < 10**15 and weight == 1 and -22 <= exponent <= 0:  # Exact operands, so one correct rounding.
        return sign * (digits / powers[_MOST_EXPONENT - exponent, 0]), at
    return sign * _scaled(digits, more, powers[exponent + _MOST_EXPONENT, 0], powers[exponent + _MOST_EXPONENT, 1]), at


@inline
def _past_blanks(text: Array, at: int, separator: int) -> int:
    while text[at] == _BLANK or (text[at] == _TAB and separator != _TAB):
        at += 1
    return at


@kernel
def _parse(text: Array, separator: int, kinds: Array, spans: Array, powers: Array, ids: Array, numbers: Array) -> bool:
    """Parse every line, or return False. Loops need no bounds test: they stop at a line end or the zero padding."""
    at = 0
    for row in range(ids.shape[1]):
        next_id, next_number = 0, 0
        for column in range(len(kinds)):
            end, at = at, _past_blanks(text, at, separator)
            if column and (at == end if separator == _BLANK else text[at] != separator):
                return False
            at = start = _past_blanks(text, at + 1, separator) if column and separator != _BLANK else at
            if kinds[column] == _UNUSED:  # It may hold a word, without quotes or a comment's mark.
                while text[at] > _BLANK and text[at] not in (separator, _QUOTE, _HASH, _PERCENT):
                    at += 1
                if at == start and separator == _BLANK:
                    return False
                continue
            digits, count = _digits(text, at)
            if kinds[column] == _ID and 0 < count < 8 and text[at + count] <= _COMMA:  # the commonest field
                if not spans[column, 0] <= digits < spans[column, 1]:
                    return False
                ids[next_id, row], next_id, at = digits - spans[column, 0], next_id + 1, at + count
                continue
            number, at = _number(text, at, powers)
            if kinds[column] == _NUMBER and not math.isnan(number):
                numbers[next_number, row], next_number = number, next_number + 1
            elif kinds[column] == _ID and spans[column, 0] <= number < spans[column, 1] and number == int(number):
                ids[next_id, row], next_id = int(number) - spans[column, 0], next_id + 1
            else:
                return False
        while text[at] in (_BLANK, _TAB, separator):
            at += 1
        if text[at] != _LINE_END:
            return False
        at += 1
    return at == len(text) - 8


def parse_plain_rows(
    text: str, lines: int, separator: str | None, columns: Sequence[range | str]
) -> list[Array] | None:
    """Parse `text`, which has `lines` line ends, into an array for each column. None if some line is not plain.

    Each of `columns` is a range of ids, which become int32 from 0, or "number" for float64. Any other is left empty.
    """
    if not text.isascii():
        return None
    codes = np.frombuffer(text.encode() + bytes(8), np.uint8)  # Padded, so an 8-byte read is safe anywhere.
    kinds = [_ID if isinstance(each, range) else _NUMBER if each == "number" else _UNUSED for each in columns]
    spans = [(each.start, each.stop) if isinstance(each, range) else (0, 0) for each in columns]
    ids, numbers = np.empty((kinds.count(_ID), lines), np.int32), np.empty((kinds.count(_NUMBER), lines))
    if not _parse(codes, ord(separator or " "), np.array(kinds), np.array(spans), _powers_of_ten(), ids, numbers):
        return None
    found: dict[int, list[Array]] = {_ID: list(ids), _NUMBER: list(numbers), _UNUSED: [np.empty(0)] * len(kinds)}
    return [found[kind].pop(0) for kind in kinds]
