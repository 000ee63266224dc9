"""The prediction log and the counts kept beside it."""
