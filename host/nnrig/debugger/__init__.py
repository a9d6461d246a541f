"""Runs models on any Cortex-M that a GDB server reaches, with a small runner that it puts into RAM."""
