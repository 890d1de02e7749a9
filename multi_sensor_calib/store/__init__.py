"""The store, which keeps the configuration and every result as plain files."""
