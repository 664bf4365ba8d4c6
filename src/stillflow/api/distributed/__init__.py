"""Data-parallel training, under the names that Horovod gave it."""
