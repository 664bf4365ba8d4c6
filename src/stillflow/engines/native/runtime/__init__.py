"""Compiles, caches and runs kernels."""
