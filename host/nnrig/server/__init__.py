"""ModelRunner: one device behind HTTP.

An event loop reads requests and hands out turns (`app`, `turns`). One thread does all that touches the device or a
model (`station`), so nothing there needs a lock.
"""
