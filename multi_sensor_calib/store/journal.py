"""A folder of numbered JSON files that are written once and never changed."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ..model.errors import ServiceError, require
from . import envelope
from .files import write_atomically

MAX_FILE_BYTES = 1 << 20  # a result is a few kilobytes
CACHED_FILES = 512
_FILE_NAME = re.compile(r"([0-9]{6}|[1-9][0-9]{6,8})-([0-9a-f]{16})\.json")
T = TypeVar("T")


class JournalEntry(NamedTuple):
    """The two parts of a file's name. The key says what the file is about, so that is known even if it is damaged."""

    number: int
    key: str


def key_of(*names: str) -> str:
    """Return the key for these ids: a hash that is safe in a file's name."""
    return envelope.checksum(names)[:16]


class Journal(Generic[T]):
    """An append-only sequence of records of one type."""

    def __init__(self, folder: Path, record_type: type[T], from_format_1: envelope.Migration) -> None:
        self._folder = folder
        self._record_type = record_type
        self._from_format_1 = from_format_1
        self._cached_load = lru_cache(CACHED_FILES)(self._load)

    def entries(self) -> list[JournalEntry]:
        """Return every entry, oldest first."""
        try:
            matches = [_FILE_NAME.fullmatch(file.name) for file in os.scandir(self._folder)]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ServiceError("storage", f"cannot read {self._folder}: {error.strerror}") from None
        return sorted(JournalEntry(int(match[1]), match[2]) for match in matches if match)

    def latest(self) -> dict[str, JournalEntry]:
        """Return the latest entry for each key."""
        return {entry.key: entry for entry in self.entries()}

    def load(self, entry: JournalEntry) -> T:
        """Return an entry's record, or raise a ServiceError that names the file and its problem."""
        path = self._path(entry)
        try:
            status = path.stat()
            return self._cached_load(path, status.st_ctime_ns, status.st_size)
        except OSError as error:
            raise ServiceError("storage", f"{path} cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise ServiceError("storage", f"{path} cannot be used, and is left as it is: {error}") from None

    def problems(self, entries: Iterable[JournalEntry]) -> list[str]:
        """Return a message for each of these entries that cannot be loaded."""
        messages = []
        for entry in entries:
            try:
                self.load(entry)
            except ServiceError as error:
                messages.append(error.message)
        return messages

    def append(self, key: str, record: T, after: int = 0) -> JournalEntry:
        """Store a record under a number above all the others and above `after`. The caller must hold `writing`."""
        highest = max([after, *(entry.number for entry in self.entries())])
        entry = JournalEntry(highest + 1, key)
        text = envelope.encode(record)
        require(len(text) <= MAX_FILE_BYTES, f"what is to be stored is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        self._decode(text)  # never acknowledge what could not be read back
        write_atomically(self._path(entry), text)
        return entry

    def _path(self, entry: JournalEntry) -> Path:
        return self._folder / f"{entry.number:06d}-{entry.key}.json"

    def _load(self, path: Path, changed_ns: int, size: int) -> T:
        """Read a file. `changed_ns` is only part of the cache's key, so that a changed file is read again."""
        require(size <= MAX_FILE_BYTES, "it is too large to be one of the store's")
        return self._decode(path.read_bytes())

    def _decode(self, text: bytes) -> T:
        return envelope.decode(text, self._record_type, self._from_format_1)
