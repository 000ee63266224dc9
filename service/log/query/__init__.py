"""Reading the log: its rows, its counts and its score histograms."""
