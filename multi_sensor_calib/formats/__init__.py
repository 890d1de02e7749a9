"""Reads and writes recordings, sensor messages, and the files of other tools."""
