"""Combiners that hand the count to another combiner."""
