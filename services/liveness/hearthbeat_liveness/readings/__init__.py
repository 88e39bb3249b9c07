"""Every thing's past readings.

A transaction only appends readings to a log, in `store/new_readings.py`, which costs a report
little. `packer` later moves them into each field's `chunks`, where a reading takes a few bytes.
`gaps` finds the times when nothing was known, and `queries` answers from chunks and gaps.
"""
