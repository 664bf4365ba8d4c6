"""Keras models in files: HDF5, JSON, YAML, checkpoints and SavedModels."""
