"""Streaming metrics: each gives its value so far, and an op that adds a batch and gives the new value."""
