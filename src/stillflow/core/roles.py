"""What an op can be to the planner, as `@op(role=...)` declares. Most ops have no role: each is one kernel to run."""

from __future__ import annotations


class Role:
    """Not an Enum, whose members are so slow to look up in Python 3.11 that planning would show it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"roles.{self.name}"


# Feeding its output replaces the op itself, as a target and as a control input too.
PLACEHOLDER = Role("PLACEHOLDER")
# Its output is its attr `value`, so it needs no step.
CONSTANT = Role("CONSTANT")
# Its output is a variable, whose readers are scheduled before its writers.
VARIABLE = Role("VARIABLE")
# Its output is its input, so a variable passes through unread.
IDENTITY = Role("IDENTITY")
# It only joins control edges.
NO_OP = Role("NO_OP")
# It fails unless its first input is true, so it needs no branch around it.
ASSERTION = Role("ASSERTION")
# It turns the last bit of a float into a whole code, so engines that agree only to rounding would drift apart.
QUANTIZER = Role("QUANTIZER")
# It opens a critical section, so it goes only when all else waits, which lets an open one finish first.
LOCK = Role("LOCK")

# V1 control flow, whose values the planner routes itself. An op and its `Ref` form share a role.
SWITCH = Role("SWITCH")
MERGE = Role("MERGE")
ENTER = Role("ENTER")
EXIT = Role("EXIT")
NEXT_ITERATION = Role("NEXT_ITERATION")
LOOP_CONDITION = Role("LOOP_CONDITION")
# It joins control edges, and runs even if they come from branches that were not taken.
CONTROL_TRIGGER = Role("CONTROL_TRIGGER")

# Where its `indices` are a Unique's, it sums the rows of `grad` that have equal ones, so a plan need not do that.
SPARSE_UPDATE = Role("SPARSE_UPDATE")
# The parts of such a needless sum, which `plan/deduplication.py` finds.
UNIQUE = Role("UNIQUE")
SEGMENT_SUM = Role("SEGMENT_SUM")
SHAPE = Role("SHAPE")
SLICE = Role("SLICE")

# These carry a value into or out of a branch, a loop or an iteration.
ROUTING = frozenset({SWITCH, MERGE, ENTER, EXIT, NEXT_ITERATION})
