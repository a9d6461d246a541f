"""Instructions and modelled cycles of the Cortex-M builds, held against those in counts.json."""
