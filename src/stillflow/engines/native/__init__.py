"""The engine that compiles segments of a plan to machine code through LLVM."""
