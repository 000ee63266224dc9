"""What every domain's HTTP routes are built from."""
