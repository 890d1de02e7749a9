"""Pictures of a calibration, and the page that presents them."""
