"""Holds the arguments that name a recording, which `calibrate`, `check` and `inspect` share."""

import argparse
from pathlib import Path

from ..formats.recording import Recording, open_recording
from .terminal import tell


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a capture folder, a bag or a KITTI folder")
    parser.add_argument("--rig", type=Path, metavar="FILE", help="a rig.yaml that supplies or overrides the input's")
    forms = "a frame's name, seconds from the input's start, or a Unix time"
    parser.add_argument("--from", dest="start", metavar="WHEN", help=f"the first frame to use: {forms}")
    parser.add_argument("--to", dest="end", metavar="WHEN", help="the last frame to use, likewise")


def open_input(arguments: argparse.Namespace) -> Recording:
    """Open the recording, and tell the user what was assumed or left out."""
    recording = open_recording(arguments.input, arguments.rig, arguments.start, arguments.end)
    notes = list(recording.notes)
    if recording.is_usable:  # otherwise its problems are the error that follows
        notes += recording.problems
    for note in notes:
        tell(f"note: {note}")
    return recording
