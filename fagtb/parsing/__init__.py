"""How one number, date or missing value is spelt, in a file's cell or in a request."""
