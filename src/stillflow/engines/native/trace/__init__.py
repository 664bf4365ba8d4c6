"""Records array primitives as nodes over flat buffers."""
