"""Scoring records, frames and files with a saved model."""
