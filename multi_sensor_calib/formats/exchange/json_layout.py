"""Writes a corrected copy of a JSON file so that a diff shows only the correction."""

import json
import re
from typing import Any

_FIRST_INDENT = re.compile(r"\s*\{\r?\n([ \t]*)")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|[-+.eE0-9]+')


def dump_json_like(original: str, document: Any) -> bytes:
    """Return the document with the original's indentation, and its unchanged numbers spelt as in the original."""
    first_indent = _FIRST_INDENT.match(original)
    if first_indent:
        text = json.dumps(document, ensure_ascii=False, indent=first_indent[1] or "  ") + "\n"
    else:
        text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    spellings = _float_spellings(original)
    text = _STRING_OR_NUMBER.sub(lambda token: spellings.get(token[0], token[0]), text)
    return text.encode(errors="backslashreplace")


def _float_spellings(text: str) -> dict[str, str]:
    """Return the first spelling of each float in the JSON text, keyed by Python's spelling of it."""
    spellings: dict[str, str] = {}
    json.loads(text, parse_float=lambda token: spellings.setdefault(repr(float(token)), token))
    return spellings
