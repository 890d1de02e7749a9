"""The code that several nodes share."""
