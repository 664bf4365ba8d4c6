"""Keras's layers, but for the recurrent ones."""
