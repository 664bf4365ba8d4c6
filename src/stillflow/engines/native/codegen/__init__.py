"""Writes kernels as LLVM IR. Only numbers and names from this package ever enter the text."""
