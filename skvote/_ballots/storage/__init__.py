"""Ways to store ballots. Each earns its place in speed or memory."""
