"""Why a compiling engine could not take a step in. The message is what a profile shows."""


class Untraceable(Exception):
    """The step has no compiled form, and runs on the host."""


class NeedsValue(Untraceable):
    """The step needs to look at an earlier step's result, so it may still compile at the start of a new stretch."""
