"""Fairness reports over the log, monitors and alerts."""
