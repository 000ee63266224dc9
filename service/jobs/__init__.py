"""Training and bulk scoring, run by workers."""
