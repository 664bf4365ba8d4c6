"""Turning sequences, text and pictures into batches of arrays. A seed gives the draws of Keras-Preprocessing 1.1."""
