"""The engine for GPUs: it records the array primitives of a step, and XLA compiles them through JAX."""
