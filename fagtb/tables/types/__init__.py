"""Deciding each column's type from the whole file, and converting its cells."""
