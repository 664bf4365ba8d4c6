"""Records TensorFlow 1.15.5's names, and which of them are one object. Run it with that TensorFlow's Python."""

import collections
import importlib
import inspect
import re
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

TARGET = Path(__file__).parent.parent / "src/stillflow/compat/tensorflow_names.txt"
HEADER = "# Written by tools/record_names.py. A line holds the names of one object, or the paths to one module."
# Stillflow answers for these by their prefix, or they are no part of any program.
SKIPPED = re.compile(
    r"compat\.v[12]|python\.keras\.api\b|(python|contrib)\.(distribute|autograph|compiler|debug)\.|"
    r".*(_swigregister|_eager_fallback|pywrap_tensorflow_internal|\.(absolute_import|division|print_function)$)"
)
CONTRIB_WITH_INTERNALS = "layers slim rnn framework seq2seq legacy_seq2seq training opt metrics losses crf data lookup"
IMPORTED_BY_HAND = [
    "contrib.framework.python.ops.audio_ops",
    "contrib.slim.nets",
    "examples.tutorials.mnist.input_data",
    "examples.tutorials.mnist.mnist",
    "python.client.timeline",
    "python.tools.freeze_graph",
    "python.tools.inspect_checkpoint",
    "python.tools.optimize_for_inference_lib",
    "python.tools.strip_unused_lib",
]


def own_path(module):
    root, _, path = module.__name__.partition(".")
    if root == "tensorflow_estimator" and path.startswith("python.estimator.") and ".api" not in path:
        return path
    return re.sub(r"^_api\.v1\.?", "", path) if root in ("tensorflow", "tensorflow_core") else None


def is_listed(path):
    parts = path.split(".")
    if parts[0] == "contrib":
        return "python" not in parts or parts[1] in CONTRIB_WITH_INTERNALS.split() or "datasets" in parts
    return parts[0] in ("python", "core", "examples")


def describe_wrapper(function, op_types):
    """`@Type(parameters)` for a function that TensorFlow generated from an op's definition."""
    original = inspect.unwrap(function)
    op_type = op_types.get(original.__name__.replace("_", "").lower())
    if op_type and "/gen_" in original.__code__.co_filename:
        parameters = inspect.signature(original).parameters.values()
        return "@{}({})".format(op_type, ",".join(p.name + "?" * (p.default is not p.empty) for p in parameters))
    return None


def main():
    for path in ["contrib", *IMPORTED_BY_HAND]:
        try:
            importlib.import_module("tensorflow." + path)
        except ImportError as error:
            print("left out:", path, error)
    op_types = {name.replace("_", "").lower(): name for name in op_def_registry.get_registered_ops() if name[0] != "_"}
    loaded = {own_path(module): module for module in list(sys.modules.values()) if inspect.ismodule(module)}
    pending = collections.deque(
        [("", tf)] + [(path, loaded[path]) for path in sorted(filter(None, loaded)) if is_listed(path)]
    )
    modules, objects, wrappers, alive = {}, collections.defaultdict(list), {}, []
    while pending:
        path, module = pending.popleft()
        if path in modules or SKIPPED.match(path):
            continue
        modules[path] = [path]
        internal = "python" in path.split(".") or path.startswith("core")
        for attribute in dir(module):
            name = (path + "." + attribute).lstrip(".")
            if attribute.startswith("_") or SKIPPED.match(name) or name in ("python", "core"):
                continue
            value = getattr(module, attribute, module)
            alive.append(value)
            if inspect.ismodule(value):
                home = own_path(value)
                if not internal and value is not module and name.count(".") < 4:
                    if home and home != name and is_listed(home) and name.startswith("contrib."):
                        objects["module", home].append(name)
                    elif home is not None or re.search("estimator|keras", value.__name__):
                        pending.append((name, value))
                continue
            plain = isinstance(value, (int, float, str, bytes, tuple, type(None)))
            key = (attribute, repr(value)) if plain else id(value)
            objects[key].append(name)
            if inspect.isfunction(value) and key not in wrappers:
                wrappers[key] = describe_wrapper(value, op_types)
    for path in modules:
        modules[path] += objects.pop(("module", path), [])
    lines = ["module " + " ".join(paths) for path, paths in modules.items() if path]
    for key, names in objects.items():
        if not (isinstance(key, tuple) and key[0] == "module"):
            names.sort(key=lambda name: (name.count("."), name))
            lines.append(" ".join([*names, wrappers[key]] if wrappers.get(key) else names))
    TARGET.write_text("\n".join([HEADER, *sorted(lines)]) + "\n")


main()
