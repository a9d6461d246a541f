"""Runs stretches of layers a few rows at a time, so that the tensors between them never exist whole.

`bands` cuts one layer, `schedule` says which rows each layer makes when, `calls` lowers that to one step, and `search`
chooses the stretches.
"""
