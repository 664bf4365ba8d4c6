"""Checkpoints, MetaGraphs, SavedModels and the tools that rewrite GraphDefs."""
