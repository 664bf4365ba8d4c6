"""Graphs, operations, tensors, types and the op registry."""
