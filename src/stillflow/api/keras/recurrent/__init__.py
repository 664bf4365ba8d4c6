"""Keras's recurrent layers, their cells, and the layers that wrap others over time."""
