"""Making, reshaping, joining, slicing and gathering tensors."""
