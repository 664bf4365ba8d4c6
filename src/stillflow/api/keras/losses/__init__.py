"""Keras's losses: functions for each example, and classes that weigh and reduce them."""
