"""The decisions of the routines service: no I/O and no clock."""
