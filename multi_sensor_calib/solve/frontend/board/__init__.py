"""A checkerboard as a camera and as a LiDAR measure it."""
