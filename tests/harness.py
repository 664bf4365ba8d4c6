"""Runs one case on any TF1 runtime and describes what happened as plain data. It must run on Python 3.7 too.

A case is a public function `case(tf, t)` in `cases/<area>.py`. It gets a fresh default graph and a `Probe`, and
returns any nesting of plain values, arrays, tensors and variables. Tensors are run; their static shape, type and
value are compared with TensorFlow 1.15.5's. So are the names and types of all ops up to the first gradient op, and
the variables' names, unless the case calls `t.skip_names()`. Give ops their data with `t.feed` or `t.uniform`,
because the compiling engines fold constants away and would go untested.
"""

import importlib
import inspect
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


class Probe:
    def __init__(self, tf, folder):
        self.tf = tf
        self.folder = folder  # an empty one, for cases that write files
        self.random = np.random.RandomState(0)
        self.feeds = {}
        self.tolerance = 2e-5  # relative to a tensor's largest value; a case may widen it, with a reason
        self.compares_names = True
        self._session = None

    def skip_names(self):
        self.compares_names = False

    def feed(self, value, dtype=None, shape="static"):
        """A placeholder that is fed `value`. Python floats are float32, and ints int32."""
        if dtype is None and not isinstance(value, (np.ndarray, np.generic)):
            dtype = {"f": np.float32, "i": np.int32, "S": object, "U": object}.get(np.asarray(value).dtype.kind)
        value = np.asarray(value, getattr(dtype, "as_numpy_dtype", dtype))
        kind = self.tf.string if value.dtype.kind in "OSU" else value.dtype
        placeholder = self.tf.placeholder(kind, value.shape if isinstance(shape, str) else shape)
        self.feeds[placeholder] = value
        return placeholder

    def uniform(self, *extents, low=-1.0, high=1.0, dtype=np.float32, shape="static"):
        return self.feed(np.asarray(self.random.uniform(low, high, extents)).astype(dtype), shape=shape)

    def gradients(self, y, xs):
        """The dense gradients of a sum of `y` with uneven weights."""
        tf = self.tf
        with tf.name_scope("gradients_of"):
            positions = tf.reshape(tf.cast(tf.range(tf.size(y)), y.dtype.base_dtype), tf.shape(y))
            found = tf.gradients(y, xs, tf.cos(positions))
            return [
                None if each is None else tf.reshape(each, tf.shape(x))
                for each, x in zip(found, xs if isinstance(xs, (list, tuple)) else [xs])
            ]

    @property
    def session(self):
        """Made on first use, which also initializes the variables and tables that exist by then."""
        if self._session is None:
            tf = self.tf
            self._session = tf.Session()
            for key in (tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.LOCAL_VARIABLES):
                for variable in tf.get_collection(key):
                    self._session.run(variable.initializer, self.feeds)
            for initializer in tf.get_collection(tf.GraphKeys.TABLE_INITIALIZERS):
                self._session.run(initializer, self.feeds)
        return self._session

    def run(self, fetches, feeds=None):
        return self.session.run(fetches, {**self.feeds, **(feeds or {})})

    def raises(self, function):
        """The name of the exception's class, or None."""
        try:
            function()
        except Exception as error:
            return type(error).__name__
        return None


def _describe_array(array):
    array = np.asarray(array)
    if array.dtype.kind in "OSU":
        values = [each.decode("latin-1") if isinstance(each, bytes) else str(each) for each in array.ravel().tolist()]
        return {"dtype": "string", "shape": list(array.shape), "values": values}
    values = array.ravel()
    if array.dtype.kind == "c":
        values = np.stack([values.real, values.imag], 1).ravel()
    if array.dtype.kind in "fcV":
        values = [float("%.*g" % (12 if values.dtype == np.float64 else 7, each)) for each in values.astype(float)]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": np.asarray(values).tolist()}


def _describe(value, tf, pending):
    if isinstance(value, (tf.SparseTensor, tf.IndexedSlices)):
        value = {"indices": value.indices, "values": value.values, "dense_shape": value.dense_shape}
    if isinstance(value, tf.Tensor) or hasattr(value, "_as_graph_element"):
        described = {"static": str(value.shape)}
        pending.append((described, value))
        return described
    if isinstance(value, (np.ndarray, np.generic)):
        return _describe_array(value)
    if isinstance(value, Mapping):
        return {str(key): _describe(item, tf, pending) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_describe(item, tf, pending) for item in value]
    return value if isinstance(value, (bool, int, float, str, type(None))) else repr(value)


def _forward_ops(graph):
    ops = []
    for op in graph.get_operations():
        if "gradients" in op.name:
            break
        kind = "Add" if op.type == "AddV2" else op.type
        ops.append(op.name if op.name.rpartition("/")[2].partition("_")[0] == kind else op.name + "=" + kind)
    return " ".join(ops)


def observe(case, tf):
    """What the case does on this runtime, and the tolerance that it asks for."""
    with tf.Graph().as_default() as graph, tempfile.TemporaryDirectory() as folder:
        probe, pending = Probe(tf, folder), []
        seen = {"result": _describe(case(tf, probe), tf, pending)}
        if pending:
            for (described, _), value in zip(pending, probe.run([tensor for _, tensor in pending])):
                described.update(_describe_array(value))
        if probe.compares_names:
            seen["ops"] = _forward_ops(graph)
            seen["variables"] = " ".join(each.name for each in tf.get_collection(tf.GraphKeys.GLOBAL_VARIABLES))
        if probe._session is not None:
            probe._session.close()
    return json.loads(json.dumps(seen)), probe.tolerance


def areas():
    return sorted(path.stem for path in (HERE / "cases").glob("*.py"))


def cases_of(area):
    module = importlib.import_module("cases." + area)
    return {
        name: function
        for name, function in vars(module).items()
        if inspect.isfunction(function) and function.__module__ == module.__name__ and not name.startswith("_")
    }


def answers_path(area):
    return HERE / "answers" / (area + ".json")
