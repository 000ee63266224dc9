"""Reading users' table files, and writing ours."""
