"""What every domain stands on: settings, database, files, errors and HTTP plumbing."""
