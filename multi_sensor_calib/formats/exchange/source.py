"""Another tool's file, and what is found in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...model.errors import InputError, require
from ...model.rig import Camera, Lidar
from ..documents import decoded, parse_json, parse_yaml, read_bytes
from ..frame_tree import Link

_LIDAR_WORDS = ("lidar", "velodyne", "hesai", "pandar", "ouster", "livox", "robosense", "rslidar")


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "Source":
        content = read_bytes(path)
        require(content.strip(), "the file is empty")
        return cls(path, content)

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.content and not self.content.startswith((b"\xff\xfe", b"\xfe\xff"))

    @cached_property
    def text(self) -> str:
        return decoded(self.content)

    @cached_property
    def parsed(self) -> Any:
        """The file as JSON, OpenCV's XML or YAML."""
        return {"{": parse_json, "[": parse_json, "<": _parse_xml}.get(self.text.lstrip()[:1], parse_yaml)(self.text)

    @property
    def document(self) -> dict[str, Any]:
        return self.parsed if isinstance(self.parsed, dict) else {}


@dataclass(frozen=True, eq=False)
class Findings:
    """Sensors have their `mount`, or else `links` join their frames (their ids, if they have none) to each other."""

    cameras: Mapping[str, Camera] = field(default_factory=dict)
    lidars: Mapping[str, Lidar] = field(default_factory=dict)
    links: Sequence[Link] = ()
    vehicle_id: str = ""


def is_lidar_name(name: str) -> bool:
    return any(word in name.lower() for word in _LIDAR_WORDS)


def squashed(key: str) -> str:
    """A key without its case and punctuation: image_width, imageWidth and Image.Width are one."""
    return "".join(filter(str.isalnum, key)).lower()


def by_squashed_key(value: Any) -> dict[str, Any]:
    return {squashed(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def matrix_data(value: Any) -> Any:
    """The numbers of a matrix that is given bare, or as rows, cols and data."""
    return value.get("data") if isinstance(value, dict) else value


def _parse_xml(text: str) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"not valid XML: {error}") from None
    return {item.tag: {part.tag: part.text for part in item} or (item.text or "").strip() for item in root}
