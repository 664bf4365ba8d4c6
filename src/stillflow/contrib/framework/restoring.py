"""Sets variables from a checkpoint or from arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from stillflow.api.public import tf
from stillflow.contrib.framework.model_variables import get_variable_full_name, get_variables
from stillflow.core.kinds import Nest


def load_checkpoint(filepattern: str) -> Any:
    """A reader of the checkpoint with this prefix, or of the latest in this folder."""
    return tf.train.load_checkpoint(filepattern)


def list_variables(checkpoint_dir: str) -> list[tuple[str, list[int]]]:
    """(name, shape) of each stored value, sorted, from a checkpoint or from the latest in a folder."""
    return tf.train.list_variables(checkpoint_dir)


def load_variable(checkpoint_dir: str, name: str) -> np.ndarray:
    """One stored value, as an array, from a checkpoint or from the latest in a folder."""
    return tf.train.load_variable(checkpoint_dir, name)


def init_from_checkpoint(checkpoint_dir: str, assignment_map: Mapping[str, Any]) -> None:
    """`tf.train.init_from_checkpoint`: makes the initializers of the mapped variables read a checkpoint."""
    tf.train.init_from_checkpoint(checkpoint_dir, assignment_map)


def _fed_assignments(pairs: Iterable[tuple[Any, Any]]) -> tuple[Any, dict[Any, Any]]:
    """Values go through placeholders, so that they do not swell the graph."""
    assignments, feeds = [], {}
    for variable, value in pairs:
        placeholder = tf.placeholder(variable.dtype.base_dtype, variable.shape, "placeholder/" + variable.op.name)
        assignments.append(variable.assign(placeholder))
        feeds[placeholder] = value
    return tf.group(*assignments), feeds


def _variable_called(name: str) -> Any:
    found = get_variables(name)
    found = [each for each in found if len(found) == 1 or each.op.name == name]
    if not found:
        raise ValueError(f"{name!r} does not name exactly one variable.")
    return found[0]


def assign_from_values(var_names_to_values: dict[str, Any]) -> tuple[Any, dict[Any, Any]]:
    """(op, feed_dict) that set the named variables to the given values, which stay out of the graph."""
    variables = map(_variable_called, var_names_to_values)
    return _fed_assignments(
        (variable, np.reshape(value, variable.shape.as_list()))
        for variable, value in zip(variables, var_names_to_values.values())
    )


def assign_from_values_fn(var_names_to_values: dict[str, Any]) -> Callable[[Any], Any]:
    """A function of a session that sets the named variables to the given values."""
    assignment, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(assignment, feeds)


def _present(reader: Any, name: str, model_path: str, may_be_missing: bool) -> bool:
    if reader.has_tensor(name):
        return True
    if not may_be_missing:
        raise ValueError(f"{model_path} has no variable {name}; leave it out, or pass ignore_missing_vars=True.")
    tf.logging.warning("%s has no variable %s, so it is not restored.", model_path, name)
    return False


def assign_from_checkpoint(model_path: str, var_list: Nest, ignore_missing_vars: bool = False) -> tuple[Any, Any]:
    """(op, feed_dict) that set variables to a checkpoint's values, which are read now.

    `var_list` is a list, or a dict from stored names to variables.
    """
    if isinstance(var_list, dict):
        named = [(name, each) for name, value in var_list.items() for each in tf.nest.flatten(value)]
    else:
        named = [(get_variable_full_name(each), each) for each in var_list]
    reader = tf.train.NewCheckpointReader(model_path)
    pairs = []
    for name, variable in named:
        if _present(reader, name, model_path, ignore_missing_vars):
            value = reader.get_tensor(name)
            if part := variable._save_slice_info:
                value = value[tuple(slice(start, start + size) for start, size in zip(part.var_offset, part.var_shape))]
            if variable.shape != np.shape(value):
                raise ValueError(f"{name} has the shape {np.shape(value)} in {model_path}, but {variable.shape} here.")
            pairs.append((variable, value))
    return _fed_assignments(pairs)


def assign_from_checkpoint_fn(
    model_path: str, var_list: Nest, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Any], None] | None:
    """A function of a session that restores `var_list` from a checkpoint, to serve as an `init_fn`.

    With `ignore_missing_vars`, it is None if the checkpoint has none of them.
    """
    if not var_list:
        raise ValueError("var_list is empty, so there is nothing to restore.")
    if ignore_missing_vars:
        reader = tf.train.NewCheckpointReader(model_path)
        if isinstance(var_list, dict):
            var_list = {name: each for name, each in var_list.items() if _present(reader, name, model_path, True)}
        else:
            var_list = [each for each in var_list if _present(reader, get_variable_full_name(each), model_path, True)]
    if not var_list:
        return None
    saver = tf.train.Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
