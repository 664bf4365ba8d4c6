"""Reverse-mode differentiation of a graph."""
