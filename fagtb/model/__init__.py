"""What a fitted model is: its inputs, its terms, its task, its card and its file."""
