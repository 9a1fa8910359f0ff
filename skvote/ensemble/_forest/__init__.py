"""A bag of several kinds of member, for tables as they come."""
