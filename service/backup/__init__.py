"""Copying the database and the stored files into one archive, and back."""
