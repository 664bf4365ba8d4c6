"""Questions about graphs. Each takes tensors, operations, variables or names."""

from stillflow.explore.walking import downstream, find, path, required_feeds, upstream, variables_of

__all__ = ["downstream", "find", "path", "required_feeds", "upstream", "variables_of"]
