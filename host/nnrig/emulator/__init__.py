"""Executes the Cortex-M build of the runtime in this process, and models the cycles that the core would take."""
