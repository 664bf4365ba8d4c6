"""Input pipelines: a dataset is a tree of nodes, and an iterator reads it through a tree of streams."""
