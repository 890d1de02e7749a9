"""Other tools' sensor descriptions, in and out: one module a format, behind the table in `table.py`."""
