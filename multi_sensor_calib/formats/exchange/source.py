"""Holds another tool's file and the sensors that are imported from it, with helpers that the importers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...model.errors import InputError, require
from ...model.lens_keys import normalise_key
from ...model.rig import Camera, Lidar
from ..documents import decode_text, parse_json, parse_yaml, read_bytes
from ..frame_tree import Link

_LIDAR_WORDS = ("lidar", "velodyne", "hesai", "pandar", "ouster", "livox", "robosense", "rslidar")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_LEADING_BYTES = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and white space


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A file to import, or the `--base` file that an export corrects."""

    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "SourceFile":
        content = read_bytes(path)
        require(content.strip(), "the file is empty")
        return cls(path, content)

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.content and not self.content.startswith(_UTF_16_MARKS)

    @property
    def first_character(self) -> bytes:
        return self.content.lstrip(_LEADING_BYTES)[:1]

    @cached_property
    def text(self) -> str:
        return decode_text(self.content)

    @cached_property
    def parsed(self) -> Any:
        """Return the file parsed as JSON, OpenCV's XML or YAML, as its first character suggests."""
        if self.first_character in (b"{", b"["):
            return parse_json(self.content)
        if self.first_character == b"<":
            return _parse_xml(self.content)
        return parse_yaml(self.content)

    @property
    def document(self) -> dict[str, Any]:
        """Return the parsed file if it is a mapping, and otherwise an empty one."""
        return self.parsed if isinstance(self.parsed, dict) else {}


@dataclass(frozen=True, eq=False)
class ImportedSensors:
    """The sensors that one file describes.

    A sensor is placed either by its `mount`, or by `links` that name its frame (or its id, if it has no frame).
    """

    cameras: Mapping[str, Camera] = field(default_factory=dict)
    lidars: Mapping[str, Lidar] = field(default_factory=dict)
    links: Sequence[Link] = ()
    vehicle_id: str = ""


def is_lidar_name(name: str) -> bool:
    return any(word in name.lower() for word in _LIDAR_WORDS)


def normalise_keys(value: Any) -> dict[str, Any]:
    """Return a copy of a mapping with normalised keys; anything else gives an empty one."""
    if not isinstance(value, dict):
        return {}
    return {normalise_key(key): item for key, item in value.items()}


def matrix_data(value: Any) -> Any:
    """Return the numbers of a matrix that is given directly, or as a mapping of rows, cols and data."""
    return value.get("data") if isinstance(value, dict) else value


def _parse_xml(content: bytes) -> dict[str, Any]:
    """Return OpenCV's XML as a mapping, in which each value is a string or a matrix's mapping."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"not valid XML: {error}") from None
    document: dict[str, Any] = {}
    for element in root:
        if len(element):
            document[element.tag] = {child.tag: child.text for child in element}
        else:
            document[element.tag] = (element.text or "").strip()
    return document
