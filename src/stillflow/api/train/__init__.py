"""Optimizers, schedules, and what supervises a training run."""
