"""A folder of numbered JSON files that are written once and never changed."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ..model.errors import ServiceError, require
from .files import write_atomically

FORMAT = 1
MAX_FILE_BYTES = 1 << 20  # a result is a few kilobytes
CACHED_FILES = 512
_NAME = re.compile(r"([0-9]{6}|[1-9][0-9]{6,8})-([0-9a-f]{16})\.json")
T = TypeVar("T")


class Entry(NamedTuple):
    """The key, which says what the entry is about, is in the file's name, so it is known even of a damaged file."""

    number: int
    key: str


def key_of(*names: str) -> str:
    return _checksum(names)[:16]


class Journal(Generic[T]):
    def __init__(self, folder: Path, read: Callable[[Any], T]) -> None:
        self._folder, self._read = folder, read
        self._cached_load = lru_cache(CACHED_FILES)(self._load)

    def entries(self) -> list[Entry]:
        """Oldest first."""
        try:
            names = [_NAME.fullmatch(file.name) for file in os.scandir(self._folder)]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ServiceError("storage", f"cannot read {self._folder}: {error.strerror}") from None
        return sorted(Entry(int(name[1]), name[2]) for name in names if name)

    def latest(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in self.entries()}

    def load(self, entry: Entry) -> T:
        path = self._path(entry)
        try:
            status = path.stat()
            return self._cached_load(path, status.st_ctime_ns, status.st_size)
        except OSError as error:
            raise ServiceError("storage", f"{path} cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise ServiceError("storage", f"{path} cannot be used, and is left as it is: {error}") from None

    def problems(self, entries: Iterable[Entry]) -> list[str]:
        messages = []
        for entry in entries:
            try:
                self.load(entry)
            except ServiceError as error:
                messages.append(error.message)
        return messages

    def append(self, key: str, content: Any, after: int = 0) -> Entry:
        """Only while `writing`. Its number is above all the others, and above `after`."""
        entry = Entry(1 + max([after, *(entry.number for entry in self.entries())]), key)
        document = {"format": FORMAT, "sha256": _checksum(content), "content": content}
        text = json.dumps(document, ensure_ascii=False).encode() + b"\n"
        require(len(text) <= MAX_FILE_BYTES, f"what is to be stored is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        self._read(json.loads(text)["content"])  # never acknowledge what could not be read back
        write_atomically(self._path(entry), text)
        return entry

    def _path(self, entry: Entry) -> Path:
        return self._folder / f"{entry.number:06d}-{entry.key}.json"

    def _load(self, path: Path, changed_ns: int, size: int) -> T:
        require(size <= MAX_FILE_BYTES, "it is too large to be one of the store's")
        document = json.loads(path.read_bytes())
        require(isinstance(document, dict) and isinstance(document.get("format"), int), "it has no format version")
        require(document["format"] <= FORMAT, f"its format, {document['format']}, is that of a later release")
        require(document.get("sha256") == _checksum(document.get("content")), "it is damaged, or was edited")
        return self._read(document.get("content"))


def _checksum(content: Any) -> str:
    """Of the values, not of the bytes, so that a file may be indented or have its line ends changed."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
