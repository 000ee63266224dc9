"""Taking in decisions made elsewhere, and outcomes."""
