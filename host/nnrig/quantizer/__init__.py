"""Turns a float model into an integer one, in the format that it came in."""
