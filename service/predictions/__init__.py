"""The predict-and-log path."""
