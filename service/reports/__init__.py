"""Fairness reports over the log."""
