"""Defines the exit statuses of the subcommands, and how they write messages."""

import sys

PASSED = 0
FAILED = 1
INTERRUPTED = 130


def tell(message: str) -> None:
    """Write a message to standard error. Standard output is kept for results."""
    print(message, file=sys.stderr)
