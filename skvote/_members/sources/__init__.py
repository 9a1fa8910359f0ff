"""Ways to get ballots from fitted members. All give the same results."""
