"""Contributions and principal reasons for a score."""
