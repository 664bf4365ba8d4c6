"""Conds, loops, functions and assertions."""
