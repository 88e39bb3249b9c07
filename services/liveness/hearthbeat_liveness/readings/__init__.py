"""Every thing's past readings.

A transaction only appends them to a log, in `store/new_readings.py`, which costs a report little.
`packing` later moves them into each field's `chunks`, where a reading takes a few bytes. `gaps`
knows when nothing was known, and `answering` puts the two together.
"""
