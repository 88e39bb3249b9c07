"""Stores, compiles and installs routines, and records their runs."""
