"""One sentence for each interaction."""
