"""Draws pictures of a calibration, and writes the HTML page that presents them."""
