"""Invertible functions that know how they change a density."""
