"""Compares what the firmware gave a model with what the app's steps make of the feed, and says why they differ."""
