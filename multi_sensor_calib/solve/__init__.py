"""The calibration methods. Nothing here reads or writes files."""
