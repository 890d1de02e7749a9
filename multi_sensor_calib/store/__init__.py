"""The configuration and every result, as plain files."""
