"""TensorFlow's executor in miniature, with tagged and dead tokens. It shares nothing with the planner."""

from collections import defaultdict, deque

import numpy as np

from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.ops.binding import bind

DEAD = object()
CONTROL = -1


def _is_loop_merge(op):
    return op.type == "Merge" and any(each.op.type == "NextIteration" for each in op.inputs)


class Executor:
    """A tag is a tuple of (frame name, iteration), outermost first."""

    def __init__(self, fetches, feeds):
        self.feeds, self.followers, self.ops = feeds, defaultdict(list), {each.op for each in fetches}
        pending = list(self.ops)
        while pending:
            op = pending.pop()
            for source in [each.op for each in op.inputs] + op.control_inputs:
                self.followers[source].append(op)
                if source not in self.ops:
                    self.ops.add(source)
                    pending.append(source)
        self.tokens, self.fired, self.queue = {}, set(), deque()
        self.iterations, self.invariants, self.dead_exits = defaultdict(set), defaultdict(list), {}
        self.queue.extend((op, ()) for op in sorted(self.ops, key=lambda op: op.id))
        while self.queue or self._finish_a_dead_loop():
            self._try(*self.queue.popleft())
        self.results = [self.tokens.get((each.op, each.value_index, ()), DEAD) for each in fetches]

    def _finish_a_dead_loop(self):
        """An Exit that never got a live token is dead, once nothing else can happen in its loop."""
        for op, tag in sorted(self.dead_exits, key=lambda key: (-len(key[1]), key[0].id)):
            del self.dead_exits[op, tag]
            if (op, 0, tag) not in self.tokens:
                self._send(op, tag, [DEAD], DEAD)
                if self.queue:
                    return True
        return False

    def _send(self, op, tag, values, control=None):
        self.tokens.update({(op, index, tag): value for index, value in [*enumerate(values), (CONTROL, control)]})
        self.queue.extend((follower, tag) for follower in self.followers[op])

    def _open_iteration(self, outer, name, iteration):
        if iteration not in self.iterations[outer, name]:
            self.iterations[outer, name].add(iteration)
            for op, values, control in self.invariants[outer, name]:
                self._send(op, (*outer, (name, iteration)), values, control)
        return (*outer, (name, iteration))

    def _try(self, op, tag):
        keys = [(each.op, each.value_index, tag) for each in op.inputs]
        controls = [(each, CONTROL, tag) for each in op.control_inputs]
        arrived = [key for key in keys if key in self.tokens]
        live = [key for key in arrived if self.tokens[key] is not DEAD]
        waits = not (live or (arrived and _is_loop_merge(op))) if op.type == "Merge" else True
        if (op, tag) in self.fired or (waits and arrived != keys) or not all(key in self.tokens for key in controls):
            return
        self.fired.add((op, tag))
        values = [self.tokens[key] for key in live]
        if op.type == "Merge":
            dead = not live
        else:
            dead = op.type != "ControlTrigger" and any(self.tokens[key] is DEAD for key in keys + controls)
        outputs = [DEAD] * len(op.outputs) if dead else self._compute(op, values, keys, live)
        self._route(op, tag, outputs, DEAD if dead else None)

    def _compute(self, op, values, keys, live):
        if op.type == "Placeholder":
            return [np.asarray(self.feeds[op.outputs[0]], op.outputs[0].dtype.as_numpy_dtype)]
        if op.type == "Switch":
            return [DEAD, values[0]] if values[1] else [values[0], DEAD]
        if op.type == "Merge":
            return [values[0], np.int32(keys.index(live[0]))]
        results = bind(op, NUMPY, None)(*values)
        return [results] if len(op.outputs) == 1 else list(results or ())

    def _route(self, op, tag, outputs, control):
        if op.type == "Enter":
            name = op.attrs["frame_name"]
            first = self._open_iteration(tag, name, 0)
            if op.attrs["is_constant"]:
                self.invariants[tag, name].append((op, outputs, control))
            for iteration in list(self.iterations[tag, name]) if op.attrs["is_constant"] else [first[-1][1]]:
                self._send(op, (*tag, (name, iteration)), outputs, control)
        elif op.type == "NextIteration":
            if control is not DEAD:
                self._send(op, self._open_iteration(tag[:-1], tag[-1][0], tag[-1][1] + 1), outputs)
        elif op.type != "Exit":
            self._send(op, tag, outputs, control)
        elif control is DEAD:
            self.dead_exits[op, tag[:-1]] = None
        else:
            self._send(op, tag[:-1], outputs)
