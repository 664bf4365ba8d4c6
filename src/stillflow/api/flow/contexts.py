"""The branch or loop that an op is built in, which routes outer values to it through Switch and Enter.

An op's `flow_context` is where its outputs can be used: an Enter's is its loop, and an Exit's is what surrounds the
loop. A cond's Switch is the exception: it stands outside, and each output belongs to one branch. None is the top level.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from stillflow.core import roles
from stillflow.core.building import Setting
from stillflow.core.graph import Graph, get_default_graph, outside_its_loop
from stillflow.core.kinds import Message
from stillflow.core.operation import Operation
from stillflow.core.shapes import Shape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class Replay(Protocol):
    """How a gradient loop gets at the values of the loop that it reverses."""

    forward: Loop

    def recall(self, tensor: Tensor) -> Tensor: ...

    def takes(self, op: Operation) -> bool: ...


def home_of(tensor: Tensor) -> Any:
    """The context in which a tensor has a value."""
    cond = cond_of(tensor.op)
    return cond.branches[tensor.value_index] if cond else tensor.op.flow_context


def cond_of(op: Operation) -> Cond | None:
    """The cond that a Switch belongs to."""
    return vars(op).get("cond") if op.type in ("Switch", "RefSwitch") else None


def loop_of(context: Context | None) -> Loop | None:
    return context.loop if context else None


def encloses(outer: Context | None, inner: Context | None) -> bool:
    while inner is not None and outer is not None and inner.depth > outer.depth:
        inner = inner.outer
    return outer is None or inner is outer


def is_invariant(op: Operation) -> bool:
    return op.role is roles.ENTER and op.attrs["is_constant"]


def inside(graph: Graph, context: Context | None) -> Setting:
    """Builds in another context than the current one, free of the open control dependencies."""
    return Setting(graph.building, flow_context=context, dependencies=(), is_wiring=context is None)


def captured_in(context: Context | None, tensor: Tensor) -> Tensor:
    return tensor if context is None else context.capture(tensor)


def local(tensor: Tensor) -> Tensor:
    """The tensor as the default graph can use it, if that is the body of a function."""
    graph: Any = get_default_graph()
    return graph.capture(tensor) if graph.building_function else tensor


def _by_kind(op_type: str, tensor: Tensor) -> Any:
    return getattr(raw, f"Ref{op_type}" if tensor.dtype.is_ref else op_type)


def _switch(tensor: Tensor, predicate: Tensor) -> Any:
    # TensorFlow 1.15's optimizer can crash on nested loops whose Switches are not placed with their data.
    with tensor.graph.colocate_with(tensor, ignore_existing=True):
        return _by_kind("Switch", tensor)(tensor, predicate, name="Switch")


class Context:
    """A branch or a loop, as the owner of the ops that are built inside it."""

    loop: Loop | None  # this one, or the nearest around it
    # What an op without inputs must wait for, so that it runs only when the context does.
    pivot: Any

    def __init__(self, graph: Graph, outer: Context | None, name: str) -> None:
        self.graph, self.outer, self.name = graph, outer, name
        self.depth: int = outer.depth + 1 if outer else 1
        self.loop = loop_of(outer)
        self.ops: list[Operation] = []
        self.nested: list[Context] = []
        self.captured: dict[Tensor, Tensor] = {}

    def opened(self) -> Setting:
        """A `with` block whose new ops belong to this context."""
        return Setting(self.graph.building, flow_context=self)

    def to_proto(self, export_scope: str | None = None) -> Message:
        """The message that describes this context in a MetaGraph."""
        from stillflow.api.flow import context_protos

        return context_protos.to_proto(self, export_scope)

    @staticmethod
    def from_proto(context_def: Message, import_scope: str | None = None) -> Any:
        """A context that `to_proto` described."""
        from stillflow.api.flow import context_protos

        return context_protos.ImportedContext(context_def, import_scope)

    def capture(self, tensor: Tensor) -> Tensor:
        """The tensor's value as this context can use it."""
        home = home_of(tensor)
        if home is self:
            return tensor
        if tensor not in self.captured:
            loop, replay = loop_of(home), self.loop and self.loop.replay
            if replay and loop is replay.forward:
                return self.capture(replay.recall(tensor))
            if loop is self.loop and encloses(self, home):
                return tensor
            if self.outer is None and loop is not None:
                raise outside_its_loop(tensor)
            self.captured[tensor] = self._bring_in(captured_in(self.outer, tensor))
        return self.captured[tensor]

    def adopt(self, op: Operation) -> None:
        """Takes a new op in, routing its inputs from outside through this context's gates."""
        replay = self.loop and self.loop.replay
        if replay and replay.takes(op):
            return
        building = self.graph.building
        with Setting(building, name_scope=building.name_scope if op.type == "Const" else op.name):
            for index, tensor in enumerate(op.inputs):
                if tensor.op.flow_context is not self or cond_of(tensor.op):
                    captured = self.capture(tensor)
                    if captured is not tensor:
                        op.replace_input(index, captured)
            outside = [each for each in op.control_inputs if self.loop and loop_of(each.flow_context) is not self.loop]
            if outside:
                op.control_inputs = [each for each in op.control_inputs if each not in outside]
            self._tie(op, outside)
        self.keep(op)

    def keep(self, op: Operation) -> None:
        """Records an op as one of this context's, which a run may not fetch."""
        op.flow_context = self
        self.ops.append(op)
        self.graph.prevent_fetching(op)
        for tensor in op.outputs if self.loop else ():
            self.graph.prevent_feeding(tensor)

    def _bring_in(self, tensor: Tensor) -> Tensor:
        raise NotImplementedError

    def _tie(self, op: Operation, outside: list[Operation]) -> None:
        """Makes the op run exactly when this context does. `outside` are the control inputs it had to drop."""
        raise NotImplementedError


class Cond:
    """A predicate and its two branches, false first. `predicate` is ready for use in `outer` once `split` has run."""

    def __init__(self, graph: Graph, outer: Context | None, predicate: Tensor) -> None:
        self.graph, self.outer, self.predicate = graph, outer, predicate
        self.branches = (Branch(self, False), Branch(self, True))
        self.pivots: tuple[Tensor, ...] = ()

    def split(self) -> None:
        """Builds the pivots. Call it with `outer` open."""
        switch = raw.Switch(self.predicate, self.predicate)
        vars(switch[0].op)["cond"] = self
        true, false = raw.Identity(switch[1], name="switch_t"), raw.Identity(switch[0], name="switch_f")
        self.predicate = raw.Identity(self.predicate, name="pred_id")
        self.pivots = (false, true)
        for branch, pivot in zip(self.branches, self.pivots):
            branch.keep(pivot.op)
        for op in (switch[0].op, self.predicate.op):
            self.graph.prevent_fetching(op)

    def ready(self) -> Cond:
        """A cond that was read from a file gets pivots of its own when ops are first added to it."""
        if not self.pivots:
            with inside(self.graph, self.outer):
                self.split()
        return self


class Branch(Context):
    """One side of a cond: TensorFlow's `CondContext`."""

    def __init__(self, cond: Cond, truth: bool) -> None:
        super().__init__(cond.graph, cond.outer, "")
        self.cond, self.truth = cond, truth

    @property
    def pivot(self) -> Tensor:
        """The tensor that is alive only when this side is taken. Ops without inputs wait for it."""
        return self.cond.ready().pivots[self.truth]

    @property
    def opposite(self) -> Branch:
        """The cond's other side."""
        return self.cond.branches[not self.truth]

    def _bring_in(self, tensor: Tensor) -> Tensor:
        predicate = self.cond.ready().predicate
        with inside(self.graph, None):
            value = _switch(tensor, predicate)[self.truth]
        self.keep(value.op)
        value.op.flow_context, vars(value.op)["cond"] = self.outer, self.cond
        return value

    def _tie(self, op: Operation, outside: list[Operation]) -> None:
        if not op.inputs and not any(encloses(self, each.flow_context) for each in op.control_inputs):
            op.add_control_inputs([self.pivot.op])


class LoopVariable(NamedTuple):
    merged: Tensor  # as the predicate sees it
    current: Tensor  # as the body sees it
    final: Tensor


class Loop(Context):
    """The frame of a `while_loop`: TensorFlow's `WhileContext`."""

    predicate: Tensor  # the LoopCond
    header_pivot: Tensor

    def __init__(self, graph: Graph, outer: Context | None, name: str, parallel_iterations: int = 10) -> None:
        super().__init__(graph, outer, name)
        self.loop, self.parallel_iterations = self, parallel_iterations
        self.pivot = None
        self.back_prop, self.swap_memory, self.is_gradient = True, False, False
        self.maximum_iterations: Tensor | None = None
        self.replay: Replay | None = None
        self.enters: list[Tensor] = []
        self.exits: list[Tensor] = []

    def _plain(self, builder: Any, *inputs: Any, **keywords: Any) -> Any:
        """Builds one of the loop's own ops, whose inputs are right as they are."""
        with inside(self.graph, None):
            built = builder(*inputs, **keywords)
        op = (built if isinstance(built, Tensor) else built[0]).op
        self.keep(op)
        for block in self.graph.building.dependencies:
            block.made.add(op)
        return built

    def _enter(self, builder: Any, tensor: Tensor, is_constant: bool, name: str | None = None) -> Tensor:
        waited_for = self.graph.building.control_inputs_for([tensor])
        attrs = {"frame_name": self.name, "is_constant": is_constant, "parallel_iterations": self.parallel_iterations}
        entered = self._plain(builder, tensor, name=name, **attrs)
        entered.op.add_control_inputs(filter(self._can_wait_for, waited_for))
        return entered

    def _can_wait_for(self, op: Operation) -> bool:
        return loop_of(op.flow_context) is loop_of(self.outer) and encloses(op.flow_context, self.outer)

    def _bring_in(self, tensor: Tensor) -> Tensor:
        return self._enter(_by_kind("Enter", tensor), tensor, True)

    def _tie(self, op: Operation, outside: list[Operation]) -> None:
        if not op.control_inputs and all(is_invariant(tensor.op) for tensor in op.inputs):
            op.add_control_inputs([self.pivot.op])
        with inside(self.graph, self):
            op.add_control_inputs([raw.Identity(each.outputs[0]).op for each in outside if each.outputs])
        # An op without outputs cannot be entered, so the whole loop waits for it.
        for each in outside:
            if not each.outputs and self.enters and self._can_wait_for(each):
                self.enters[0].op.add_control_inputs([each])

    def enter(self, initial: Tensor, extents: Shape, name: str | None = None) -> Tensor:
        """Brings a loop variable's first value into the frame, with the static shape `extents`."""
        initial = captured_in(self.outer, initial)
        entered = self._enter(raw.Enter, initial, False, name)
        entered.extents = extents
        if self.outer and is_invariant(initial.op):
            entered.op.add_control_inputs([self.outer.pivot.op])
        self.enters.append(entered)
        return entered

    def merge(self, entered: Tensor) -> Tensor:
        """A loop variable at the head of an iteration. Its second input is later replaced by the back edge."""
        return self._plain(raw.Merge, [entered, entered])[0]

    def switch(self, merged: Tensor) -> tuple[Tensor, Tensor]:
        """(The value for the exit, the value for the body), chosen by the loop's predicate."""
        return self._plain(_switch, merged, self.predicate)

    def identity(self, tensor: Tensor) -> Tensor:
        """A copy of a tensor inside the frame."""
        return self._plain(raw.Identity, tensor)

    def leave(self, tensor: Tensor, name: str | None = None) -> Tensor:
        """Takes a loop variable's last value out of the frame."""
        with inside(self.graph, None):
            final = raw.Exit(tensor, name=name)
        self.ops.append(final.op)
        self.exits.append(final)
        if self.outer:
            self.outer.keep(final.op)
        for block in self.graph.building.dependencies:
            block.made.add(final.op)
        return final

    def carry(self, initial: Tensor, extents: Shape, name: str) -> LoopVariable:
        """Adds a variable to a loop that has its predicate. `repeat` must follow."""
        merged = self.merge(self.enter(initial, extents, name))
        last, current = self.switch(merged)
        return LoopVariable(merged, self.identity(current), self.leave(last, name))

    def repeat(self, merged: Tensor, following: Tensor) -> Operation:
        """Gives a loop variable its value for the next iteration."""
        with self.opened():
            back = raw.NextIteration(following)
        merged.op.replace_input(1, back)
        return back.op
