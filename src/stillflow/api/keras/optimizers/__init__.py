"""Keras's optimizers and learning-rate schedules."""
