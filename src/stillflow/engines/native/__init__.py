"""The engine that compiles stretches of a plan to machine code through LLVM."""
