"""The predict-and-log path, and the protocols over it."""
