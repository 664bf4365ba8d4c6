"""From the IR to stages: loops over strided views of flat buffers."""
