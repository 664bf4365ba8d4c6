"""`tf.cond`, and the choices built from it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from stillflow.api.flow import context_protos, grouping, structures
from stillflow.api.flow.contexts import Branch, Cond, local
from stillflow.core import dtypes, nest, scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import constant, convert_to_tensor, to_tensor
from stillflow.core.graph import get_default_graph
from stillflow.core.kinds import BoolLike, IntLike, Nest
from stillflow.core.operation import Operation
from stillflow.core.tensor import Operators, Tensor
from stillflow.ops import known_values, raw

Action = Callable[[], Any]


def _tensors_of(value: Any, dtype: Any = None, name: str | None = None) -> list[Tensor]:
    return [to_tensor(part, dtype, name, as_ref=True) for part in structures.parts_of(value)]


def switch(data: Any, pred: BoolLike, dtype: Nest = None, name: str | None = None) -> tuple[Any, Any]:
    """(`data` if `pred` is false, `data` if it is true). The other output is dead, and ops that read it do not run."""
    with scopes.name_scope(name, "Switch", [data, pred]) as scope:
        parts = _tensors_of(data, dtype, "data")
        pred = convert_to_tensor(pred, name="pred")
        if len(parts) == 1:
            return raw.Switch(parts[0], pred, name=scope)
        false, true = zip(*(raw.Switch(part, pred) for part in parts))
        return structures.rebuilt(data, false), structures.rebuilt(data, true)


def merge(inputs: Sequence[Any], name: str | None = None) -> tuple[Any, Tensor]:
    """(Whichever of `inputs` is not dead in this run, its index)."""
    if any(each is None for each in inputs):
        raise ValueError(f"An input of merge is None: {inputs}")
    with scopes.name_scope(name, "Merge", inputs) as scope:
        columns = [list(column) for column in zip(*map(_tensors_of, inputs), strict=True)]
        if len(columns) == 1:
            return (raw.RefMerge if all(each.dtype.is_ref for each in columns[0]) else raw.Merge)(
                columns[0], name=scope
            )
        merged = [raw.Merge(column) for column in columns]
        return structures.rebuilt(inputs[0], [each[0] for each in merged]), merged[0][1]


def _branch_function(function: Any, old_spelling: Any, name: str) -> Action:
    if function is not None and old_spelling is not None:
        raise TypeError(f"cond() got {name} twice, once under its old name.")
    function = old_spelling if function is None else function
    if not callable(function):
        raise TypeError(f"{name} must be callable; wrap a value as `lambda: value`.")
    return function


def _build_branch(branch: Branch, function: Action, name: str) -> tuple[Any, list[Tensor]]:
    branch.name = branch.graph.unique_name("cond_text")
    with branch.opened():
        result = function()
        if result is None:
            raise ValueError(f"{name} must have a return value.")
        return result, [
            grouping.with_dependencies([part], branch.pivot)
            if isinstance(part, Operation)
            else branch.capture(local(convert_to_tensor(part)))
            for part in structures.all_parts(result)
        ]


def _unwrapped(result: Any) -> Any:
    return result[0] if isinstance(result, list | tuple) and len(result) == 1 else result


def _same_index_types(structure: Any, branches: Sequence[Branch], results: Sequence[list[Tensor]]) -> None:
    position = 0
    for leaf in nest.flatten(structure):
        if isinstance(leaf, IndexedSlices) and len({each[position + 1].dtype for each in results}) > 1:
            for branch, tensors in zip(branches, results):
                with branch.opened():
                    tensors[position + 1] = raw.Cast(tensors[position + 1], DstT=dtypes.int64)
        position += len(structures.parts_of(leaf))


def cond(
    pred: Any,
    true_fn: Action | None = None,
    false_fn: Action | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Action | None = None,
    fn2: Action | None = None,
) -> Nest:
    """What `true_fn` builds if the scalar `pred` is true in a run, and otherwise what `false_fn` builds.

    Both functions are called once, now, and must give like structures. Only ops made inside them are conditional.
    Without `strict`, a list of one result is unpacked.
    """
    true_fn, false_fn = _branch_function(true_fn, fn1, "true_fn"), _branch_function(false_fn, fn2, "false_fn")
    if isinstance(pred, bool):
        raise TypeError("pred must not be a Python bool; use `if`, or tf.constant(pred).")
    with scopes.name_scope(name, "cond", [pred]):
        graph = get_default_graph()
        choice = Cond(graph, graph.building.flow_context, pred)
        choice.split()
        if_true, true_tensors = _build_branch(choice.branches[True], true_fn, "true_fn")
        if_false, false_tensors = _build_branch(choice.branches[False], false_fn, "false_fn")
        if not strict:
            if_true, if_false = _unwrapped(if_true), _unwrapped(if_false)
        structures.assert_alike(if_true, if_false, "The results of true_fn and false_fn")
        if not true_tensors:
            raise ValueError("The branches of a cond gave nothing. Return a tensor or an op, such as tf.no_op().")
        _same_index_types(if_true, choice.branches, (false_tensors, true_tensors))
        for false, true in zip(false_tensors, true_tensors):
            if false.dtype.base_dtype is not true.dtype.base_dtype:
                raise ValueError(
                    f"One branch of a cond gives {true.dtype.name} where the other gives {false.dtype.name}. "
                    "Make them agree with tf.cast."
                )
        merged = structures.rebuilt(if_true, [merge(pair)[0] for pair in zip(false_tensors, true_tensors)])
        for branch in reversed(choice.branches):
            context_protos.register(branch)
        return merged if strict else _unwrapped(merged)


def smart_constant_value(pred: BoolLike) -> Any:
    """The truth of a predicate if it is known while building, or else None."""
    if isinstance(pred, Tensor):
        value = known_values.constant_value(pred)
        return known_values.known_value(pred) if value is None else value
    if isinstance(pred, Operators):
        return None
    if pred not in (0, 1):
        raise TypeError(f"pred must be a tensor, a Python bool, 1 or 0, not {pred!r}.")
    return bool(pred)


def smart_cond(
    pred: BoolLike,
    true_fn: Callable[..., Any] | None = None,
    false_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Nest:
    """`cond`, except that only one branch is built if `pred` is known already. It may be a Python bool."""
    true_fn, false_fn = _branch_function(true_fn, None, "true_fn"), _branch_function(false_fn, None, "false_fn")
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def checked_pairs(pairs: Any, allows_bools: bool) -> list[tuple[Any, Action]]:
    """The predicates of a case with their functions, in order."""
    if isinstance(pairs, dict):
        pairs = (
            list(pairs.items()) if isinstance(pairs, OrderedDict) else sorted(pairs.items(), key=lambda p: p[0].name)
        )
    if not isinstance(pairs, list | tuple) or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError("pred_fn_pairs must be a dict, or a list of (predicate, function) tuples.")
    for pred, function in pairs:
        if not (pred.dtype.is_bool if isinstance(pred, Tensor) else allows_bools and isinstance(pred, bool)):
            raise TypeError(f"A predicate must be a tensor of type bool, not {pred!r}.")
        if not callable(function):
            raise TypeError(f"The function for {pred!r} must be callable.")
    if not pairs:
        raise ValueError("pred_fn_pairs is empty.")
    return list(pairs)


def _assert_at_most(count: int, predicates: list[Any], message: str) -> Operation:
    from stillflow.api.array import packing
    from stillflow.api.flow import assertions
    from stillflow.api.math import elementwise, reductions

    stacked = packing.stack(predicates, name="preds_c")
    true = reductions.reduce_sum(elementwise.cast(stacked, dtypes.int32), name="num_true_conds")
    holds = raw.LessEqual(true, constant(count, name="n_true_conds"))
    names = ", ".join(getattr(each, "name", "?") for each in predicates)
    return assertions.Assert(holds, [f"{message}: more than {count} of ({names}) are true:", stacked], len(predicates))


def _last_case(predicates: list[Any], action: Action) -> Any:
    from stillflow.api.array import packing
    from stillflow.api.flow import assertions

    data = ("None of the conditions is true, and there is no default:", packing.stack(predicates, name="preds_c"))
    checks = [_assert_at_most(0, predicates[:-1], "The last case was chosen"), assertions.Assert(predicates[-1], data)]
    with scopes.control_dependencies(checks):
        return action()


def chain(choose: Any, pairs: list[tuple[Any, Action]], default: Any, exclusive: bool, name: str | None) -> Any:
    """A case as nested conds, each of which `choose` builds."""
    predicates = [pred for pred, _ in pairs]
    with scopes.name_scope(name, "case", predicates):
        if default is None:
            default, pairs = partial(_last_case, predicates, pairs[-1][1]), pairs[:-1]
        for pred, action in reversed(pairs):
            default = partial(choose, pred, action, default)
        checks = [_assert_at_most(1, predicates[: len(pairs)], "exclusive=True")] if exclusive else []
        with scopes.control_dependencies(checks):
            return default()


def case(
    pred_fn_pairs: Iterable[tuple[BoolLike, Callable[[], Nest]]] | Mapping[Any, Callable[[], Nest]],
    default: Callable[[], Nest] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Nest:
    """The result of the first (predicate, function) pair whose predicate is true, or else that of `default`.

    With `exclusive`, a run fails if several are true.
    """
    return chain(partial(cond, strict=strict), checked_pairs(pred_fn_pairs, False), default, exclusive, name)


def smart_case(
    pred_fn_pairs: Iterable[tuple[BoolLike, Callable[[], Nest]]] | Mapping[Any, Callable[[], Nest]],
    default: Callable[[], Nest] | None = None,
    exclusive: bool = False,
    name: str = "smart_case",
) -> Nest:
    """`case`, except that predicates which are known already build no branch."""
    return chain(smart_cond, checked_pairs(pred_fn_pairs, True), default, exclusive, name)


def _numbered_actions(branch_fns: Any) -> list[Action]:
    if not isinstance(branch_fns, list | tuple | dict):
        raise TypeError("branch_fns must be a list, a tuple or a dict.")
    if not branch_fns:
        raise ValueError("branch_fns is empty.")
    pairs: Any = branch_fns.items() if isinstance(branch_fns, dict) else branch_fns
    pairs = list(enumerate(pairs) if all(map(callable, pairs)) else pairs)
    if not all(isinstance(p, tuple) and len(p) == 2 and isinstance(p[0], int) and callable(p[1]) for p in pairs):
        raise TypeError("branch_fns must hold functions, or (int, function) pairs.")
    if sorted(key for key, _ in pairs) != list(range(len(pairs))):
        raise ValueError(f"The keys of branch_fns must be 0 to {len(pairs) - 1}, each once.")
    return [function for _, function in sorted(pairs, key=lambda pair: pair[0])]


def switch_case(
    branch_index: IntLike, branch_fns: Any, default: Callable[[], Nest] | None = None, name: str = "switch_case"
) -> Nest:
    """Chooses by halving, so that conds nest only as deep as the logarithm of the number of branches."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"branch_index must be an integer tensor, not {branch_index!r}.")
    actions = _numbered_actions(branch_fns) + ([] if default is None else [default])

    def among(low: int, high: int) -> Any:
        if high - low == 1:
            return actions[low]()
        middle = (low + high) // 2
        return cond(index < middle, partial(among, low, middle), partial(among, middle, high), strict=True)

    with scopes.name_scope(name, "case", [branch_index]):
        last = constant(len(actions) - 1, branch_index.dtype)
        index = raw.Select(branch_index < 0, last, branch_index)
        if len(actions) == 1:
            only = actions[0]()
            return structures.rebuilt(only, map(raw.Identity, structures.all_parts(only)))
        return among(0, len(actions))
