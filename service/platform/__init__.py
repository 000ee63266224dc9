"""What every domain stands on: settings, database, files and processes."""
