"""Engines run plans. They know array primitives, not TensorFlow ops."""
