"""Heads: from a model's logits to its predictions, loss, metrics and train op."""
