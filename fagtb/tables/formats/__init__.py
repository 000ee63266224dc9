"""One module a file format. Each turns a file into blocks of cells whose types are still open."""
