"""A compiled reader of JSON arrays of numbers, flat or nested, that makes no Python object for an element."""

import numpy as np

from ..compute.compiled import kernel

DONE, MALFORMED, OUT_OF_RANGE, RAGGED = range(4)
MAX_NESTING = 3  # rows, pixels, channels
POWERS_OF_TEN = 10.0 ** np.arange(309)
_OPEN, _CLOSE, _COMMA, _MINUS, _PLUS, _POINT, _ZERO, _E = b"[],-+.0e"
_NULL, _NAN, _INFINITY = (np.frombuffer(word, np.uint8) for word in (b"null", b"NaN", b"Infinity"))
_SPACE = ord(" ")  # this and all lower codes count as white space
_LOWER_CASE_BIT = 32
_FULL_MANTISSA = 10**17  # further digits do not change a float32, and would overflow
_MAX_POWER = 10**12  # further digits of an exponent would overflow


@kernel
def _spells(text: np.ndarray, at: int, word: np.ndarray) -> bool:
    """Return whether the text has this word at that index."""
    matched = 0
    while matched < len(word) and at + matched < len(text) and text[at + matched] == word[matched]:
        matched += 1
    return matched == len(word)


@kernel
def parse_numbers(text: np.ndarray, values: np.ndarray, largest: float, pixels: bool) -> tuple[int, int, int]:
    """Fill `values` from `text`, which ends in "]". Return a status, the count read, and the length of a row.

    Pixels must be whole and not negative. Otherwise null, NaN and Infinity, which clouds hold, are read as NaN.
    The closing "]" stops every inner loop, so none checks its index.
    """
    at = count = depth = row_start = row_length = 0
    while True:
        # Skip to the next number, opening rows on the way.
        while text[at] <= _SPACE or text[at] == _OPEN:
            if text[at] == _OPEN:
                depth += 1
                row_start = count
            at += 1
        if depth > MAX_NESTING or count == len(values):
            return MALFORMED, count, 0

        # Read it as mantissa · 10^exponent. `first` is where the latest run of digits began.
        negative = text[at] == _MINUS
        at += int(negative)  # no branch, since the signs of coordinates are unpredictable
        first = at
        mantissa = exponent = 0
        while _ZERO <= text[at] <= _ZERO + 9:
            if mantissa < _FULL_MANTISSA:
                mantissa = 10 * mantissa + (text[at] - _ZERO)
            else:
                exponent += 1
            at += 1
        if at == first:
            if _spells(text, at, _NULL):
                at += len(_NULL)
            elif _spells(text, at, _NAN):
                at += len(_NAN)
            elif _spells(text, at, _INFINITY):
                at += len(_INFINITY)
            else:
                return MALFORMED, count, 0
            if pixels:
                return OUT_OF_RANGE, count, 0
            value = np.nan
        else:
            if text[at] == _POINT:
                at += 1
                first = at
                while _ZERO <= text[at] <= _ZERO + 9:
                    if mantissa < _FULL_MANTISSA:
                        mantissa = 10 * mantissa + (text[at] - _ZERO)
                        exponent -= 1
                    at += 1
            if at > first and text[at] | _LOWER_CASE_BIT == _E:
                at += 1
                sign = -1 if text[at] == _MINUS else 1
                if text[at] == _MINUS or text[at] == _PLUS:
                    at += 1
                first = at
                power = 0
                while _ZERO <= text[at] <= _ZERO + 9:
                    power = min(10 * power + (text[at] - _ZERO), _MAX_POWER)
                    at += 1
                exponent += sign * power
            if at == first:
                return MALFORMED, count, 0
            value = float(mantissa)
            if exponent:
                scale = POWERS_OF_TEN[min(abs(exponent), len(POWERS_OF_TEN) - 1)]
                value = value / scale if exponent < 0 else value * scale
            if value > largest:
                return OUT_OF_RANGE, count, 0
            if pixels and ((negative and mantissa > 0) or (exponent and value != int(value))):
                return OUT_OF_RANGE, count, 0
        values[count] = -value if negative else value
        count += 1

        # Skip to the next comma, closing rows on the way. `row_start` is -1 once the innermost row is closed.
        while text[at] != _COMMA:
            if text[at] == _CLOSE:
                if row_start >= 0:
                    if row_length and count - row_start != row_length:
                        return RAGGED, count, 0
                    row_length = count - row_start
                    row_start = -1
                depth -= 1
                is_last = at == len(text) - 1
                if depth == 0 and is_last:
                    return DONE, count, row_length
                if depth == 0 or is_last:
                    return MALFORMED, count, 0
            elif text[at] > _SPACE:
                return MALFORMED, count, 0
            at += 1
        at += 1
