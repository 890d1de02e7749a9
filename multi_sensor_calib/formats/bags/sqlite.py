"""Lists the messages of a ROS 2 bag's sqlite3 file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .storage import HEAD_BYTES, DamagedError, MessageEntry, Topic

MAGIC = b"SQLite format 3\0"


def entries(path: Path) -> Iterator[MessageEntry]:
    with _open_database(path) as database:
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        topics = {topic_id: Topic.normalised(*map(str, description)) for topic_id, *description in rows}
        query = f"SELECT id, topic_id, timestamp, substr(data, 1, {HEAD_BYTES}) FROM messages ORDER BY id"
        for message_id, topic_id, received_ns, head in database.execute(query):
            if topic_id in topics and isinstance(received_ns, int) and isinstance(head, bytes):
                yield MessageEntry(topics[topic_id], received_ns, head, partial(_read_message, path, message_id))
    journal = path.with_name(f"{path.name}-wal")
    if journal.is_file() and journal.stat().st_size:
        raise DamagedError(f"the bag was never closed, and its last messages are still in {journal.name}")


def _read_message(path: Path, message_id: int) -> bytes:
    with _open_database(path) as database:
        row = database.execute("SELECT data FROM messages WHERE id = ?", (message_id,)).fetchone()
    if row is None or not isinstance(row[0], bytes):
        raise DamagedError("the message is missing")
    return row[0]


@contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the file as immutable, since otherwise even reading may leave files beside the bag."""
    database = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)
    try:
        database.execute("PRAGMA writable_schema = ON")  # lets a file that is shorter than its header says be read
        yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise DamagedError(str(error)) from None
    finally:
        database.close()
