"""The engine that interprets a plan over NumPy."""
