"""Reads a `.tflite` into parts, changes them, and writes them out again."""
