"""Compiling a model, and running it over data."""
