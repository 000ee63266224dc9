"""API keys, their scopes, and the record of who changed what."""
