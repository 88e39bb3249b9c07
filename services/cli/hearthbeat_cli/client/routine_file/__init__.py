"""Routines as YAML that names things and rooms, read and written against one home."""
