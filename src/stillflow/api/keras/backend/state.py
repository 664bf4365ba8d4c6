"""What Keras keeps for each graph: its session, the variables to initialize, name counters and the learning phase."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.api.session import growth
from stillflow.api.tracking.trackable import restore_new_variables
from stillflow.core import scopes
from stillflow.core.defaults import get_default_session
from stillflow.core.graph import Graph, get_default_graph

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.variables.variable import Variable
    from stillflow.core.tensor import Tensor

_SESSION, _PENDING, _UIDS, _PHASE = "keras session", "keras new variables", "keras uids", "keras learning phase"


class _ChosenSession(threading.local):
    session: Session | None = None


_chosen = _ChosenSession()
_initializing = threading.RLock()
_initializes_by_hand = False


def get_graph() -> Graph:
    """The graph that Keras builds in: the default one."""
    return get_default_graph()


def name_scope(name: str) -> scopes.name_scope:
    """A context that prefixes the names of new ops."""
    return scopes.name_scope(name)


def get_default_graph_uid_map() -> defaultdict[Hashable, int]:
    """How often each name has been handed out in the default graph."""
    return get_default_graph().attachments.setdefault(_UIDS, defaultdict(int))


def get_uid(prefix: str = "") -> int:
    """Counts from 1 for each prefix, in each graph."""
    counts = get_default_graph_uid_map()
    counts[prefix] += 1
    return counts[prefix]


def reset_uids() -> None:
    """Starts the automatic names of layers afresh."""
    get_default_graph().attachments.pop(_UIDS, None)


def unique_object_name(
    name: str,
    name_uid_map: defaultdict[Hashable, int] | None = None,
    avoid_names: Collection[str] | None = None,
    namespace: str = "",
    zero_based: bool = False,
) -> str:
    """The next of `name_1`, `name_2`... With `zero_based`, the bare name comes first."""
    counts = get_default_graph_uid_map() if name_uid_map is None else name_uid_map
    while True:
        counts[namespace, name] += 1
        number = counts[namespace, name] - zero_based
        candidate = f"{name}_{number}" if number else name
        if candidate not in (avoid_names or ()):
            return candidate


def symbolic_learning_phase() -> Tensor | int:
    """The default graph's own learning phase, even if that graph is a function's."""
    attachments = get_default_graph().attachments
    if _PHASE not in attachments:
        with scopes.name_scope(""):
            attachments[_PHASE] = tf.placeholder_with_default(False, (), "keras_learning_phase")
    return attachments[_PHASE]


def learning_phase() -> Tensor | int:
    """A boolean tensor that is fed true while training, or the 0 or 1 that `set_learning_phase` fixed."""
    with scopes.init_scope():
        return symbolic_learning_phase()


def global_learning_phase_is_set() -> bool:
    """False, as always in graph mode: a fixed phase belongs to one graph."""
    return False


def set_learning_phase(value: int) -> None:
    """Fixes the phase of what is built from now on: 1 for training, 0 for inference."""
    if value not in (0, 1):
        raise ValueError(f"The learning phase is 0 (inference) or 1 (training), not {value!r}.")
    scopes.outermost_graph().attachments[_PHASE] = value


@contextmanager
def learning_phase_scope(value: int) -> Iterator[None]:
    """Fixes the learning phase within a `with` block."""
    attachments = scopes.outermost_graph().attachments
    before = attachments.get(_PHASE)
    set_learning_phase(value)
    try:
        yield
    finally:
        if before is None:
            attachments.pop(_PHASE, None)
        else:
            attachments[_PHASE] = before


def manual_variable_initialization(value: bool) -> None:
    """With True, Keras leaves it to the program to initialize variables."""
    global _initializes_by_hand
    _initializes_by_hand = value


def track_variable(v: Variable) -> None:
    """Has `v` initialized, unless it has a value by then, when Keras next uses its session."""
    v.graph.attachments.setdefault(_PENDING, {})[v] = None


def track_tf_optimizer(tf_optimizer: Any) -> None:
    """`track_variable` for all that a `TFOptimizer` has made so far. It tracks what it makes later by itself."""
    for each in tf_optimizer.optimizer.variables():
        track_variable(each)


def _run_once(session: Session, fetches: Any) -> Any:
    growth.overlook(session.graph)
    return session.run(fetches)


def _initialize_new_variables(session: Session) -> None:
    with _initializing, session.graph.as_default():
        pending = session.graph.attachments[_PENDING]
        seen = list(pending)
        if unknown := [each for each in seen if not getattr(each, "_keras_initialized", False)]:
            have_values = _run_once(session, [tf.is_variable_initialized(each) for each in unknown])
            if empty := [each for each, has_value in zip(unknown, have_values) if not has_value]:
                _run_once(session, tf.variables_initializer(empty))
        for each in seen:
            each._keras_initialized = True
            del pending[each]


def session_of(graph: Graph) -> Session:
    """The session in which Keras runs `graph`, with its new variables initialized."""
    session = get_default_session()
    if session is None or session.graph is not graph:
        session = _chosen.session
    if session is None or session.graph is not graph:
        session = graph.attachments.get(_SESSION)
    if session is None:
        if graph.building_function:
            raise RuntimeError("Keras has no session inside a function's graph; get the values outside it.")
        session = graph.attachments.setdefault(_SESSION, tf.Session(graph=graph))
    if graph.attachments.get(_PENDING) and not _initializes_by_hand:
        _initialize_new_variables(session)
        restore_new_variables(graph)
    return session


def get_session(op_input_list: Iterable[Any] = ()) -> Session:
    """The default session, or else Keras's own for the graph of `op_input_list`. New variables get initialized."""
    default = get_default_session()
    return session_of(scopes.graph_of(op_input_list) if default is None else default.graph)


def set_session(session: Session | None) -> None:
    """Makes Keras use `session` wherever there is no default one."""
    _chosen.session = session
    if session is None:
        get_default_graph().attachments.pop(_SESSION, None)
    else:
        session.graph.attachments[_SESSION] = session


def clear_session() -> None:
    """Starts over with a new default graph, no session and fresh layer names."""
    old = get_default_graph()
    tf.reset_default_graph()
    old.attachments.pop(_SESSION, None)
    _chosen.session = None
    symbolic_learning_phase()
