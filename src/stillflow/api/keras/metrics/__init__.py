"""Keras's metrics: functions for each example, and classes that keep totals from batch to batch."""
