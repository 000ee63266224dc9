"""The bias audit report."""
