"""A fitted model as a file that the service takes. This runs on the caller's side."""
