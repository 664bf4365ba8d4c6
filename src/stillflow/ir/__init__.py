"""One typed graph of array primitives, with symbolic sizes. The tracer makes it; the compiling engines lower it."""
