"""What trained combiners learn from, and the tools that they share."""
