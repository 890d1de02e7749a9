"""The edges of images and of scans."""
