"""What `fit`, `evaluate` and `predict` call as they go."""
