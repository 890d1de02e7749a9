"""Finding a camera in a scene from edges alone."""
