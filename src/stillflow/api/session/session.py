"""`Session` and `InteractiveSession`."""

from __future__ import annotations

import gc
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stillflow.api.session import feeds as feeding
from stillflow.api.session import fetches as fetching
from stillflow.api.session import growth
from stillflow.api.session.writes import written_cells
from stillflow.arrays import blas_threads
from stillflow.core import defaults, errors, interrupts
from stillflow.core.garbage import collection_paused
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import FeedDict, Message, Nest
from stillflow.core.operation import Operation
from stillflow.core.private_names import also_private
from stillflow.core.tensor import Tensor
from stillflow.engines import profiling, selection
from stillflow.ops.context import Resources
from stillflow.plan.planner import make_plan

# A program that keeps building new fetches must not keep every plan.
_MOST_PLANS = 1024
_NO_FEEDS: Mapping[Any, Any] = {}
# Compiled plans hold packed copies of the weights in reference cycles. This many bytes are worth a full collection.
_BYTES_WORTH_COLLECTING = 1 << 25


class _Call:
    """All that stays the same between runs with the same flat fetches and feed keys."""

    @collection_paused()
    def __init__(self, resources: Resources, fetches: Sequence[Any], feed_keys: Iterable[Any]) -> None:
        graph = resources.graph
        fed = [feeding.fed_tensor(graph, key) for key in feed_keys]
        if not graph.version:
            raise RuntimeError(
                "This session's graph has no ops. Build the model before running it; if it was built in another graph, "
                "or after reset_default_graph, pass that graph as tf.Session(graph=...)."
            )
        elements = [fetching.fetched_element(graph, fetch) for fetch in fetches]
        tensors = {each: None for each in elements if isinstance(each, Tensor)}
        positions = {tensor: index for index, tensor in enumerate(tensors)}
        self.plan = make_plan(fed, list(tensors), [each for each in elements if isinstance(each, Operation)])
        self.converters = [feeding.feed_converter(tensor) for tensor in fed]
        # An operation's result is the None that is appended to the values.
        self.positions = [positions[each] if isinstance(each, Tensor) else -1 for each in elements]
        self.is_direct = len(tensors) == len(elements) and not profiling.active
        self.engine = selection.prepare(self.plan, resources)
        self.executable: selection.Executable = self.engine.__call__
        if resources.config is not None and resources.config.log_device_placement:
            from stillflow.api.session.devices import log_placement

            log_placement(self.plan, resources.config)
        if profiling.active:
            label = ", ".join(each.name for each in elements[:3]) + ", ..." * (len(elements) > 3)
            self.executable = profiling.active.timed_step(label, self.executable)
        self._config, self._written = resources.config, written_cells(self.plan, resources)
        self.executable = self.guarded(self.executable)

    def guarded(self, executable: selection.Executable) -> selection.Executable:
        """Keeps the step whole and within the session's threads. Most inference needs neither, and pays nothing."""
        executable = blas_threads.configured(self._config, executable)
        return interrupts.whole(self._written, executable) if self._written else executable

    def run(self, feed_dict: Mapping[Any, Any], executable: selection.Executable) -> list[Any]:
        values = executable([convert(value) for convert, value in zip(self.converters, feed_dict.values())])
        fetching.hand_over(values)
        values.append(None)
        return [values[position] for position in self.positions]


@also_private("graph")
class Session:
    """Runs parts of a graph, and holds its variables' values."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Message | None = None) -> None:
        if not isinstance(target, str | bytes | None):
            raise TypeError(
                f"target must be a string, not {type(target).__name__}; pass a graph as graph=, a config as config=."
            )
        if target and target not in ("local", b"local"):
            raise errors.UnimplementedError.of(
                f"Remote sessions are not supported, so the target {target!r} cannot be used."
            )
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph takes a tf.Graph, not a {type(graph).__name__}. Import a GraphDef into one first.")
        if config is not None and not hasattr(config, "intra_op_parallelism_threads"):
            raise TypeError(f"config takes a tf.ConfigProto(...), not a {type(config).__name__}.")
        self.graph = graph or get_default_graph()
        self.sess_str, self._config = target, config
        self.resources = Resources(self.graph, selection.function_runner, config)
        self._timeout_ms = config.operation_timeout_in_ms if config is not None else 0
        self._calls: dict[Any, _Call] = self.resources.calls
        self._entered: list[defaults.Pushed] = []

    @property
    def graph_def(self) -> Message:
        """The session's graph as a GraphDef, with shapes if the config asks for `infer_shapes`."""
        return self.graph.as_graph_def(
            add_shapes=self.resources.config is not None and self.resources.config.graph_options.infer_shapes
        )

    @property
    def _closed(self) -> bool:
        return self.resources.closed

    keeps_nesting = True

    def as_default(self) -> defaults.Pushed:
        """A `with` block in which `Tensor.eval` and `Operation.run` use this session. It stays open afterwards."""
        return defaults.Pushed(defaults.stacks.sessions, self, self.keeps_nesting)

    def run(
        self,
        fetches: Nest,
        feed_dict: FeedDict | None = None,
        options: Message | None = None,
        run_metadata: Message | None = None,
    ) -> Nest:
        """The values of `fetches`, any nesting of tensors, operations and names, in the same nesting."""
        feed_dict = feed_dict or _NO_FEEDS
        is_list = type(fetches) is list
        try:
            # Only flat calls are ever stored, so a hit needs no further look at the arguments.
            call = self._calls[tuple(fetches) if is_list else (fetches,), tuple(feed_dict)]
        except (KeyError, TypeError):
            call = None
        try:
            if call is None or options is not None or run_metadata is not None or self._timeout_ms:
                flat = self._run_flat(fetching.leaves(fetches), feeding.flat_feeds(feed_dict), options, run_metadata)
                return fetching.rebuilt(fetches, iter(flat))
            replay = call.engine.replay
            values = replay(feed_dict.values()) if replay and call.is_direct else None
            if values is None:
                values = call.run(feed_dict, call.executable)
        except BaseException as error:
            for mutex in list(self.resources.mutexes):
                mutex.release()
            if not isinstance(error, errors.OpError):
                raise
            if self.resources.closed and isinstance(error, errors.FailedPreconditionError):
                raise errors.CancelledError.of("The session was closed during this run.") from None
            # The engine's frames say nothing that the message does not.
            raise error.with_traceback(None) from error.__cause__
        return values if is_list else values[0]

    def _check_open(self) -> None:
        if self.resources.closed:
            raise RuntimeError("Attempted to use a closed Session.")

    def _call_for(self, fetches: list[Any], feed_dict: Mapping[Any, Any]) -> _Call:
        self._check_open()
        key = (tuple(fetches), tuple(feed_dict))
        try:
            return self._calls[key]
        except (KeyError, TypeError):
            pass
        call = self._calls[key] = _Call(self.resources, fetches, feed_dict)
        growth.note_new_plan(self.graph)
        if self.resources.closed:
            self._calls.clear()
        elif len(self._calls) > _MOST_PLANS:
            # Other threads add and evict too. Listing the keys is one step for them; an iterator's two are not.
            for oldest in list(self._calls)[:-_MOST_PLANS]:
                self._calls.pop(oldest, None)
        return call

    def _run_flat(self, fetches: list[Any], feed_dict: Mapping[Any, Any], options: Any, run_metadata: Any) -> list[Any]:
        call = self._call_for(fetches, feed_dict)
        executable = call.executable
        if options is not None and run_metadata is not None:
            from stillflow.api.session.run_metadata import recording

            if recorder := recording(call.plan, self.resources, options, run_metadata):
                executable = call.guarded(recorder)
        elif run_metadata is not None:
            run_metadata.Clear()
        timeout_ms = (options is not None and options.timeout_in_ms) or self._timeout_ms
        self.resources.deadline.at = time.monotonic() + timeout_ms / 1000 if timeout_ms > 0 else None
        try:
            return call.run(feed_dict, executable)
        finally:
            self.resources.deadline.at = None

    def make_callable(
        self, fetches: Nest, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that takes one value for each of `feed_list`, and runs `fetches`."""
        if not isinstance(feed_list, list | tuple | None):
            raise TypeError("`feed_list` must be a list or tuple.")
        keys = list(feed_list or ())

        def run(*values: Any, **options: Any) -> Any:
            if len(values) != len(keys) or (options and not accept_options):
                raise TypeError(
                    f"This callable takes {len(keys)} values" + ("." if accept_options else ", and no options.")
                )
            return self.run(fetches, dict(zip(keys, values)), **options)

        return run

    def _make_callable_from_options(self, callable_options: Any) -> Callable[..., Any]:
        """What standalone Keras runs its steps with, and feeds one tensor from another by."""
        feeds, fetches, targets = map(list, (callable_options.feed, callable_options.fetch, callable_options.target))
        sources = {each.to_tensor: each.from_tensor for each in callable_options.tensor_connection}
        options = callable_options.run_options if callable_options.HasField("run_options") else None

        def run(*values: Any, run_metadata: Any = None) -> list[Any]:
            fed = dict(zip(feeds, values, strict=True))
            fed |= self.run(sources, fed) if sources else {}
            return self.run([fetches, targets], fed, options, run_metadata)[0]

        return run

    def partial_run_setup(self, fetches: Nest, feeds: Nest = None) -> Any:
        """The handle of a run whose `feeds` and `fetches` are then spread over calls of `partial_run`."""
        from stillflow.api.session.partial_runs import PartialRun

        self._check_open()
        return PartialRun(self.resources, fetching.leaves(fetches), [] if feeds is None else fetching.leaves(feeds))

    def partial_run(self, handle: Any, fetches: Nest, feed_dict: FeedDict | None = None) -> Nest:
        """Goes on with a run that `partial_run_setup` began. What earlier calls computed is not computed again."""
        from stillflow.api.session.partial_runs import PartialRun

        self._check_open()
        if not isinstance(handle, PartialRun) or handle.resources is not self.resources:
            raise errors.invalid("The handle must come from this session's partial_run_setup.")
        flat = handle.run(fetching.leaves(fetches), feeding.flat_feeds(feed_dict or _NO_FEEDS))
        return fetching.rebuilt(fetches, iter(flat))

    def list_devices(self) -> list[Any]:
        """The devices that the session offers, each with a `name` and a `device_type`."""
        from stillflow.api.session.devices import session_devices

        return session_devices(self.resources.config)

    def close(self) -> None:
        """Frees the session's variables, queues and threads. It cannot run afterwards."""
        if self.resources.close() >= _BYTES_WORTH_COLLECTING:
            gc.collect()

    def __del__(self) -> None:
        # Threads of queues and datasets hold the resources, so only this ends them for a session that was dropped.
        if hasattr(self, "resources"):
            self.resources.close()

    def __enter__(self) -> Session:
        if self._entered:
            raise RuntimeError("This session is in a `with` block already. Nest `with sess.as_default():` instead.")
        self._entered = [self.graph.as_default(), self.as_default()]
        for default in self._entered:
            default.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        while self._entered:
            self._entered.pop().__exit__()
        self.close()


class InteractiveSession(Session):
    """A session that is the default from its creation until it is closed."""

    keeps_nesting = False

    def __init__(self, target: str = "", graph: Graph | None = None, config: Message | None = None) -> None:
        super().__init__(target, graph, config)
        if any(isinstance(each, InteractiveSession) for each in defaults.stacks.sessions):
            warnings.warn("Another InteractiveSession is still open, and keeps its memory; close() it.", stacklevel=2)
        self._held = [self.as_default()]
        if graph is not None:
            graph.attachments["interactive"] = True
            self._held.append(graph.as_default())
        for default in self._held:
            default.__enter__()

    def close(self) -> None:
        super().close()
        while self._held:
            self._held.pop().__exit__()
