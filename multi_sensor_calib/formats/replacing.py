"""Replaces an output file so that a failed write leaves the earlier one whole."""

import os
import shutil
import tempfile
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Write the content beside the file, and then rename it. The file's permissions, and links to it, are kept."""
    target = Path(os.path.realpath(path))
    try:
        # Unlike a temporary file, a file in a temporary folder gets the permissions that the user's umask gives.
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
