"""Deleting a model or a dataset, which reaches across domains."""
