"""Models, their versions and their deployments."""
