"""Converts the values of a parsed document to typed ones, with errors that name the key."""

import re
from collections.abc import Collection
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from ..model.errors import InputError, finite_array, suggestion

T = TypeVar("T")
_MAX_LIST_DEPTH = 3
_MAX_EXACT_INTEGER = 2**53
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_EXPECTED: dict[Any, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "one number, with a point for decimals",
    tuple[int, ...]: "whole numbers",
    dict: "`key: value` pairs, with a space after each colon",
}
_LOOKALIKES = {
    "\t": "a tab",
    "：": "a full-width colon",
    "，": "a full-width comma",
    "\u3000": "a full-width space",
    "\xa0": "a no-break space",
}


def convert(value: Any, annotation: type[T], field: str) -> T:
    """Return a JSON or YAML value as the given type, which may be any that msgspec supports."""
    try:
        return msgspec.convert(_parse_scalars(value, annotation, field), annotation)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:  # JSON can hold half a surrogate pair
        typed = str(value)
        if annotation in _EXPECTED:
            message = f"{field} must be {_EXPECTED[annotation]}, not {typed[:40]!r}"
        else:
            message = f"{field}: {error}"
        raise InputError(message + lookalike_hint(typed)) from None


def required(document: Any, *keys: str) -> Any:
    """Return the value of the first of these alternative keys that the document has."""
    for key in keys:
        if isinstance(document, dict) and document.get(key) is not None:
            return document[key]
    raise InputError(f"{keys[0]} is missing")


def get(document: Any, key: str, annotation: type[T], default: T | None = None) -> T:
    """Return the key's value as the given type. Without a default, the key is required."""
    if default is not None and document.get(key) in (None, ""):
        return default
    return convert(required(document, key), annotation, key)


def get_array(document: Any, key: str, shape: tuple[int, ...]) -> np.ndarray:
    return to_array(required(document, key), shape, key)


def to_mapping(value: Any, field: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    """Return the value as a new dict. If `keys` are given, refuse any other key and drop those without a value."""
    if value is None:
        return {}
    mapping = convert(value, dict, field)
    if keys is None:
        return mapping
    for key in mapping:
        if key not in keys:
            raise InputError(f"unknown key {key!r}{lookalike_hint(key)}; {suggestion(key, keys)}")
    return {key: item for key, item in mapping.items() if item is not None}


def to_array(value: Any, shape: tuple[int, ...], field: str) -> np.ndarray:
    """Return finite float64 numbers from a flat or nested list, or from text with spaces or commas between them."""
    numbers = []
    for word in _flatten(value, _MAX_LIST_DEPTH):
        try:
            numbers.append(float(word))
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{field}: {str(word)[:40]!r} is not a number{lookalike_hint(str(word))}") from None
    return finite_array(numbers, shape, field)


def lookalike_hint(typed: str) -> str:
    """Return advice to append to an error if the text has a character that only looks like YAML's punctuation."""
    for character, name in _LOOKALIKES.items():
        if character in typed:
            return f" (there is {name}: type a plain one, and indent with spaces)"
    return ""


def _parse_scalars(value: Any, annotation: Any, field: str) -> Any:
    """Parse the spellings that people and other tools use, and that msgspec does not: 0., 007, yes and 7x11."""
    if annotation is str:
        return str(value) if isinstance(value, int) else value
    if annotation is bool:
        return _BOOLEANS.get(str(value).lower(), value)
    if annotation in (int, float):
        numbers = _parse_numbers(value, annotation, field)
        return numbers[0] if len(numbers) == 1 else value
    if annotation in (tuple[int, ...], tuple[float, ...]):
        if isinstance(value, str):
            value = re.sub("[xX×*]", " ", value)
        return _parse_numbers(value, get_args(annotation)[0], field)
    return value


def _parse_numbers(value: Any, number_type: type, field: str) -> list[Any]:
    numbers = to_array(value, (-1,), field).tolist()
    if number_type is int and all(number.is_integer() and abs(number) < _MAX_EXACT_INTEGER for number in numbers):
        return [int(number) for number in numbers]
    return numbers


def _flatten(value: Any, depth: int) -> list[Any]:
    """Return the items of lists that are nested at most `depth` deep, with each string split into words."""
    if isinstance(value, list) and depth > 0:
        return [word for item in value for word in _flatten(item, depth - 1)]
    if isinstance(value, str):
        return value.replace("−", "-").replace(",", " ").replace(";", " ").split()
    return [value]
