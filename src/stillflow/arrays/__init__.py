"""The closed set of array primitives that kernels are written against, and its NumPy form."""
