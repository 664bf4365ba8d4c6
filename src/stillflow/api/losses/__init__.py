"""Weighted losses, and the collection that holds them."""
