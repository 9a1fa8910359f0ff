"""Turn members' outputs, and what users have saved, into the parts of ballots."""
