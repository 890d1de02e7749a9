"""The rows of speed.py, and what they share."""
