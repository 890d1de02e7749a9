"""Small text documents, and typed values out of them, with errors that name the place."""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..model.errors import InputError, finite_array, require

MAX_YAML_BYTES = 1 << 20
MAX_YAML_VALUES = 200_000  # aliases let a small file expand without end
MAX_DOCUMENT_BYTES = 32 << 20
_NULLS = ("", "~", "null", "Null", "NULL")
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_LOOKALIKES = {"\t": "a tab", "：": "a full-width colon", "，": "a full-width comma", "\u3000": "a full-width space"}
_LOOKALIKES["\xa0"] = "a no-break space"


def read_bytes(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
    """Errors leave the file's name to `within`."""
    try:
        with path.open("rb") as file:
            require(path.stat().st_size <= limit, f"the file is over the limit of {limit >> 20} MB")
            content = file.read() if path.is_file() else file.read(limit)
    except OSError as error:
        raise InputError(error.strerror) from None
    return content


def decoded(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text: save it as UTF-8") from None


def parse_json(source: str) -> Any:
    try:
        return json.loads(source)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


def json_like(original: str, document: Any) -> bytes:
    """The document, laid out as the original was, on one line or indented, with its numbers spelt as there."""
    indented = re.match(r"\s*\{\r?\n([ \t]*)", original)
    indent, separators = (indented[1] or "  ", None) if indented else (None, (",", ":"))
    written = json.dumps(document, ensure_ascii=False, indent=indent, separators=separators) + "\n" * bool(indented)
    spellings: dict[str, str] = {}
    json.loads(original, parse_float=lambda token: spellings.setdefault(repr(float(token)), token))
    written = re.sub(r'"(?:[^"\\]|\\.)*"|[-+.eE0-9]+', lambda token: spellings.get(token[0], token[0]), written)
    return written.encode(errors="backslashreplace")


def parse_yaml(content: bytes | str) -> Any:
    """Mappings, lists, None and *text*: YAML's own typing would read the id 010 as 8, and 1e-5 as a word."""
    require(len(content) <= MAX_YAML_BYTES, f"the file is over the limit of {MAX_YAML_BYTES >> 20} MB")
    source = content if isinstance(content, str) else decoded(content)
    source = re.sub(r"(?m)^%YAML:1\.[0-9]", "", source)  # OpenCV's first line, which is not YAML
    source = re.sub(r"\S[^\n]*", lambda line: line[0].replace("\t", " "), source)  # PyYAML refuses tabs even here
    try:
        budget = iter(range(MAX_YAML_VALUES))
        documents = [_plain(root, budget) for root in yaml.compose_all(source, yaml.BaseLoader)]
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error)) from None
    except (RecursionError, StopIteration):
        raise InputError("nested too deeply, or repeated too often by aliases") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # a control character, or an escape past Unicode
        raise InputError(str(error).splitlines()[0]) from None
    documents = [document for document in documents if document is not None]
    require(len(documents) < 2, "it holds several YAML documents, with --- between them: keep one")
    return documents[0] if documents else None


def _plain(node: yaml.Node, budget: Iterator[int]) -> Any:
    next(budget)
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value in _NULLS else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, budget) for item in node.value]
    inherited, own = {}, {}
    for key, value_node in node.value:
        line, value = f"line {key.start_mark.line + 1}", _plain(value_node, budget)
        require(isinstance(key.value, str), f"{line}: a key must be plain text")
        require(key.value not in own, f"{line}: {key.value!r} is given twice")
        if key.value == "<<" and isinstance(value, dict):
            inherited = value
        else:
            own[key.value] = value
    return inherited | own


def _syntax_message(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    assert mark is not None
    near = "".join((mark.buffer or "").splitlines()[max(0, mark.line - 1) : mark.line + 1])
    return f"line {mark.line + 1}: not valid YAML: {error.problem}{_lookalike(near)}"


def _lookalike(typed: str) -> str:
    found = [name for character, name in _LOOKALIKES.items() if character in typed]
    return f" (there is {found[0]}: type a plain one, and indent with spaces)" if found else ""


def mapping(value: Any, field: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    """`value` as a mapping. Given `keys`, any other is refused, and those left empty are dropped."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{field} must be `key: value` pairs, with a space after each colon{_lookalike(str(value))}")
    if keys is None:
        return value
    for key in value:
        if key not in keys:
            raise InputError(f"unknown key {key!r}{_lookalike(key)}; {suggestion(key, keys)}")
    return {key: item for key, item in value.items() if item is not None}


def suggestion(typed: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(typed.lower()[:100], known, 1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"the choices are {', '.join(known) or 'none'}"


def needed(document: Any, *keys: str) -> Any:
    """The value under the first of these spellings of a key."""
    for key in keys:
        if isinstance(document, dict) and document.get(key) is not None:
            return document[key]
    raise InputError(f"{keys[0]} is missing")


def text(value: Any, field: str) -> str:
    require(isinstance(value, str | int), f"{field} must be text")
    return str(value)


def numbers(value: Any, shape: tuple[int, ...], field: str) -> np.ndarray:
    """Numbers in a flat or nested list, or in one text with spaces or commas between them."""
    words: list[Any] = []
    for item in _leaves(value):
        words += item.replace(",", " ").replace(";", " ").split() if isinstance(item, str) else [item]
    for word in words:
        try:
            float(word.replace("−", "-") if isinstance(word, str) else word)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{field}: {str(word)[:40]!r} is not a number{_lookalike(str(word))}") from None
    return finite_array([w.replace("−", "-") if isinstance(w, str) else w for w in words], shape, field)


def _leaves(value: Any, depth: int = 3) -> list[Any]:
    return (
        [leaf for item in value for leaf in _leaves(item, depth - 1)] if isinstance(value, list) and depth else [value]
    )


def number(value: Any, field: str) -> float:
    found = numbers(value, (-1,), field)
    require(len(found) == 1, f"{field} must be one number, with a point for decimals, not {str(value)[:40]!r}")
    return float(found[0])


def whole(value: Any, field: str) -> int:
    found = number(value, field)
    require(found.is_integer() and abs(found) < 2**53, f"{field} must be a whole number")
    return int(found)


def flag(value: Any, field: str) -> bool:
    require(str(value).lower() in _FLAGS, f"{field} must be true or false")
    return _FLAGS[str(value).lower()]


def yaml_text(document: Any) -> str:
    """Block style, with each list of numbers on one line."""
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
