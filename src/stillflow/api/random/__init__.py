"""Random tensors and their seeds."""
