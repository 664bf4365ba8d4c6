"""`vectorized_map`, `pfor` and Jacobians: a function of one index, done for all indices at once."""
