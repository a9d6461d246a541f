"""The firmware for MLPerf Tiny's runner."""
