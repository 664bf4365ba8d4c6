"""The base of all layers, and the networks that are made of them."""
