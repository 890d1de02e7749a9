"""How the edges of scans are projected onto the edge maps of images, and scored there."""
