"""The audit log: who changed what, and who commanded a lock."""
