"""The content of a stored file: a format version, a checksum, and one record.

In format 2, the record is a JSON object of the dataclass's own fields, with arrays as nested lists. The wire's tables
play no part. A new field with a default needs no new format, since older files then take the default. Renaming a
stored field, or changing its meaning, needs one, and a migration from the format before.
"""

import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

from ..model.errors import InputError, require
from ..model.schema import parsed

FORMAT = 2
T = TypeVar("T")
Migration = Callable[[Any], Any]


def encode(record: Any) -> bytes:
    """Return the file for a record."""
    content = msgspec.to_builtins(record, enc_hook=lambda numpy_value: numpy_value.tolist())
    document = {"format": FORMAT, "sha256": checksum(content), "content": content}
    return json.dumps(document, ensure_ascii=False).encode() + b"\n"


def decode(text: bytes, record_type: type[T], from_format_1: Migration) -> T:
    """Return the record in a file of any format so far. Raises ValueError if the file cannot be used."""
    document = json.loads(text)
    require(isinstance(document, dict) and isinstance(document.get("format"), int), "it has no format version")
    version = document["format"]
    require(version <= FORMAT, f"its format, {version}, is that of a later release")
    content = document.get("content")
    require(document.get("sha256") == checksum(content), "it is damaged, or was edited")
    if version == 1:
        try:
            content = from_format_1(content)
        except (KeyError, TypeError, AttributeError):
            raise InputError("its content is not of format 1") from None
    return parsed(content, record_type, dec_hook=_array)


def checksum(content: Any) -> str:
    """Return the SHA-256 of JSON values rather than of their text, so that a file may be indented or get CRLF."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _array(array_type: type, values: Any) -> np.ndarray:
    array = np.array(values, np.float64)
    require(np.isfinite(array).all(), "it holds a value that is not a finite number")
    return array
