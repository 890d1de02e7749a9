"""Imports and exports other tools' sensor descriptions. Each format has a module, which `table.py` lists."""
