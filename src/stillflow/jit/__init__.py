"""Machine code through LLVM, for the native engine and for scalar kernels: writing, compiling and keeping it."""
