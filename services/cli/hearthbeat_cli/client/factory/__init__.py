"""The commands for a device maker, and for claiming and releasing what it makes."""
