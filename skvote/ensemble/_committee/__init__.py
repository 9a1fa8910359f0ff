"""The committee: different classifiers that vote together."""
