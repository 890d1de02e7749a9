"""Recordings, sensor messages, and the files of other tools."""
