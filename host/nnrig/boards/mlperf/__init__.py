"""Firmware that speaks MLPerf Tiny's device protocol."""
