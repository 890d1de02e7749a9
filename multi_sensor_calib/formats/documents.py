"""Reads small text, JSON and YAML files, within size limits."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.reader import ReaderError

from ..model.errors import InputError, require
from .values import lookalike_hint

MAX_YAML_BYTES = 1 << 20
MAX_YAML_VALUES = 200_000  # aliases let a small file expand without limit
MAX_DOCUMENT_BYTES = 32 << 20
_NULLS = ("", "~", "null", "Null", "NULL")
_NOT_UTF_8 = "not UTF-8 text: save it as UTF-8"
# Plainer words for those of libyaml's messages that do not say what is wrong.
_CLEARER_PROBLEMS = {
    "found unexpected ':'": "a colon needs a space after it",
    "exceeded maximum nesting depth": "it is nested too deeply",
}


class YamlLoader(Composer, yaml.CBaseLoader):
    """Combines libyaml's parser, which accepts tabs between values, with the composer that is written in Python.

    On deeply nested input, that composer raises RecursionError, where the compiled one can overflow the stack.
    """

    def __init__(self, content: bytes | str) -> None:
        yaml.CBaseLoader.__init__(self, content)
        Composer.__init__(self)


def read_bytes(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
    """Return the content of a file or pipe. Errors do not name the file: callers add it with `within`."""
    try:
        with path.open("rb") as file:
            require(path.stat().st_size <= limit, f"the file is over the limit of {limit >> 20} MB")
            return file.read() if path.is_file() else file.read(limit)
    except OSError as error:
        raise InputError(error.strerror) from None


def decode_text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(_NOT_UTF_8) from None


def parse_json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except UnicodeDecodeError:
        raise InputError(_NOT_UTF_8) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


def parse_yaml(content: bytes) -> Any:
    """Return the one document as dicts, lists, None and strings.

    Scalars stay strings, since YAML's own typing would read the id 010 as 8, and the number 1e-5 as a word.
    """
    require(len(content) <= MAX_YAML_BYTES, f"the file is over the limit of {MAX_YAML_BYTES >> 20} MB")
    content = re.sub(rb"%(?=YAML[: ]1\.)", b"#", content)  # OpenCV's first line is not a valid directive
    budget = iter(range(MAX_YAML_VALUES))
    try:
        documents = [_node_value(root, budget) for root in _compose(content)]
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error, content)) from None
    except ReaderError as error:
        raise InputError(f"{_NOT_UTF_8} ({error.reason}, at byte {error.position})") from None
    except (RecursionError, StopIteration):
        raise InputError("nested too deeply, or repeated too often by aliases") from None
    documents = [document for document in documents if document is not None]
    require(len(documents) < 2, "it holds several YAML documents, with --- between them: keep one")
    return documents[0] if documents else None


def dump_yaml(document: Any) -> str:
    """Return the document in block style, with each list of numbers on one line."""
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _compose(content: bytes) -> list[yaml.Node]:
    """Return the documents' nodes. A rig.yaml may have `{xyz:[1, 0, 2]}`, which only PyYAML's own parser reads."""
    try:
        return list(yaml.compose_all(content, YamlLoader))
    except yaml.MarkedYAMLError:
        with suppress(yaml.YAMLError, ValueError, OverflowError):
            return list(yaml.compose_all(content, yaml.BaseLoader))
        raise


def _node_value(node: yaml.Node, budget: Iterator[int]) -> Any:
    """Return the node as Python values, refusing repeated keys. Each node uses up one item of `budget`."""
    next(budget)
    if isinstance(node, yaml.ScalarNode):
        is_null = not node.style and node.value in _NULLS
        return None if is_null else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_node_value(item, budget) for item in node.value]
    merged = {}
    mapping = {}
    for key, value_node in node.value:
        value = _node_value(value_node, budget)
        line = key.start_mark.line + 1
        require(isinstance(key.value, str), f"line {line}: a key must be plain text")
        require(key.value not in mapping, f"line {line}: {key.value!r} is given twice")
        if key.value == "<<" and isinstance(value, dict):
            merged = value
        else:
            mapping[key.value] = value
    return merged | mapping


def _syntax_message(error: yaml.MarkedYAMLError, content: bytes) -> str:
    """Return the problem with its line's number and text, and a hint if that line or the one before has a lookalike."""
    assert error.problem_mark is not None
    number = error.problem_mark.line + 1
    lines = [line.decode(errors="replace") for line in content.splitlines()[:number][-2:]]
    message = f"line {number}: not valid YAML: {_CLEARER_PROBLEMS.get(str(error.problem), error.problem)}"
    excerpt = lines[-1].strip()[:60]
    if excerpt and excerpt.isprintable():
        message += f", near {excerpt!r}"
    return message + lookalike_hint("".join(lines))
