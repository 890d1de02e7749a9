"""Calibration from a checkerboard that both sensors see in several poses."""
