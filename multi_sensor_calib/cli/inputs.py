"""Holds the arguments that name a recording, which `calibrate`, `check` and `inspect` share."""

import argparse
from pathlib import Path

from ..formats.recording import Recording, open_recording
from .terminal import tell


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a capture folder, a bag or a KITTI folder")
    parser.add_argument("--rig", type=Path, metavar="FILE", help="a rig.yaml that supplies or overrides the input's")


def open_input(arguments: argparse.Namespace) -> Recording:
    """Open the recording, and tell the user what was assumed or left out."""
    recording = open_recording(arguments.input, arguments.rig)
    notes = list(recording.notes)
    if recording.is_usable:  # otherwise its problems are the error that follows
        notes += recording.problems
    for note in notes:
        tell(f"note: {note}")
    return recording
