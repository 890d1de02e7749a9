"""The sensor data acquisition unit: serves synchronised frames from live topics or a recording."""
