"""Fourier transforms, and the framing and filters of audio features."""
