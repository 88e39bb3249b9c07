"""Every thing's past readings.

A transaction adds one row for each home to `new_readings`, which costs a report next to nothing.
`packing` later moves them into each field's `chunks`, where a reading takes a few bytes. `gaps`
knows when nothing was known, and `answering` puts the two together.
"""
