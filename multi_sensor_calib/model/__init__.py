"""Plain typed data that checks itself: poses, lenses, sensor data, the rig and results."""
