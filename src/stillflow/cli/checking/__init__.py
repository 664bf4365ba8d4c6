"""The parts of `stillflow check`: it outlines each file, resolves the names in it, and follows them to other files."""
