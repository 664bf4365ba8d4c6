"""Runs a function for many elements at once, op by op, though their shapes, branches and random numbers differ."""
