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
REST_TARGET = TARGET.with_name("tensorflow_rest.txt")
REST_HEADER = "# Written by tools/record_names.py. A line is a module and its other names: a=same object, a>module."
LAYERS_TARGET = TARGET.with_name("tensorflow_layers.txt")
LAYERS_HEADER = "# Written by tools/record_names.py. A line is a module, and the Keras layers that it defines."
V2 = "compat.v2."
# Values that describe one build or one process.
NO_CONSTANT = re.compile(r"pywrap|sysconfig|(?i:version)|build_info|FLAG|ENABLE|URL|_pb2|test_util")
# Stillflow answers for these by their prefix, or they are no part of any program.
SKIPPED = re.compile(
    r"compat\.v1|compat\.v2\.compat\.v[12]|python\.keras\.api\b|(python|contrib)\.(distribute|autograph|compiler|debug)\.|"
    r".*(_swigregister|_eager_fallback|pywrap_tensorflow_internal|\.(absolute_import|division|print_function)$)"
)
NOISE = re.compile(
    r"pywrap_tensorflow|_wrap_|_eager_fallback$|\.gen_\w+\._|\.(absolute_import|division|print_function)$"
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


def describe_constant(name, value):
    """`=literal` for a number or a word with a name in capitals."""
    is_word = type(value) is str and re.fullmatch(r"[\w.:-][\w.:/-]*", value, re.ASCII)
    if name.rpartition(".")[2].isupper() and (type(value) is int or is_word) and not NO_CONSTANT.search(name):
        return "=" + repr(value)
    return None


def modules_on_disk():
    """The path of each module under `tensorflow`, with the name to import it by."""
    for package, pattern in (("tensorflow_core", "*"), ("tensorflow_estimator", "python")):
        folder = Path(importlib.import_module(package).__file__).parent
        for file in sorted(folder.glob(pattern + "/**/*.py")):
            parts = [part for part in file.relative_to(folder).with_suffix("").parts if part != "__init__"]
            if all(map(str.isidentifier, parts)) and not {"_api", "_v1", "_v2", "include", "pip_package"} & set(parts):
                yield ".".join(parts), ".".join([package.replace("_core", ""), *parts])


def rest(recorded_modules, objects):
    """Lines for what few programs need: private names, and the modules that `import tensorflow` does not load."""
    recorded = {name for names in objects.values() for name in names}
    found, on_disk = {}, dict(modules_on_disk())
    for path, module_name in on_disk.items():
        words = found.setdefault(path, set())
        try:
            module = importlib.import_module(module_name)
        except Exception as error:
            print("no names:", path, repr(error)[:80])
            continue
        for attribute, value in list(vars(module).items()):
            name = path + "." + attribute
            if name in recorded or attribute.startswith("__") or NOISE.search(name):
                continue
            if inspect.ismodule(value):
                home = own_path(value)
                is_well_known = path in recorded_modules or hasattr(module, "__path__")
                if home != name and home in on_disk and is_well_known and not attribute.startswith("_"):
                    words.add(attribute + ">" + home)
            elif id(value) in objects and not attribute.startswith("_"):
                words.add(attribute + "=" + objects[id(value)][0])
            elif not attribute.startswith("_") or getattr(value, "__module__", None) == module.__name__:
                words.add(attribute)
    return [" ".join([path, *sorted(words)]) for path, words in found.items() if words or path not in recorded_modules]


def layer_modules():
    """A line for each module that defines public Keras layers or models, with their names."""
    found = collections.defaultdict(set)
    for value in [*vars(tf.keras.layers).values(), tf.keras.Model, tf.keras.Sequential]:
        if inspect.isclass(value) and value.__module__.startswith("tensorflow.python.keras."):
            found[value.__module__].add(value.__name__)
    return [" ".join([module, *sorted(names)]) for module, names in sorted(found.items())]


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
    seen = set()
    while pending:
        path, module = pending.popleft()
        # `contrib.eager` is a package, and also an attribute that holds another module.
        if (path, module) in seen or SKIPPED.match(path):
            continue
        seen.add((path, module))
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
                if not internal and value is not module and name.replace(V2, "").count(".") < 4:
                    if home and home != name and is_listed(home) and name.startswith("contrib."):
                        objects["module", home].append(name)
                    elif home is not None or re.search("estimator|keras|tensorboard.summary", value.__name__):
                        pending.append((name, value))
                continue
            plain = isinstance(value, (int, float, str, bytes, tuple, type(None)))
            key = (attribute, repr(value)) if plain else id(value)
            objects[key].append(name)
            if inspect.isfunction(value) and key not in wrappers:
                wrappers[key] = describe_wrapper(value, op_types)
            elif plain and key not in wrappers:
                wrappers[key] = describe_constant(name, value)
    for path in modules:
        modules[path] += objects.pop(("module", path), [])
    lines = ["module " + " ".join(paths) for path, paths in modules.items() if path]
    for key, names in objects.items():
        if not (isinstance(key, tuple) and key[0] == "module"):
            names[:] = sorted(set(names), key=lambda name: (name.startswith(V2), name.count("."), name))
            lines.append(" ".join([*names, wrappers[key]] if wrappers.get(key) else names))
    TARGET.write_text("\n".join([HEADER, *sorted(lines)]) + "\n")
    LAYERS_TARGET.write_text("\n".join([LAYERS_HEADER, *layer_modules()]) + "\n")
    REST_TARGET.write_text("\n".join([REST_HEADER, *sorted(rest(modules, objects))]) + "\n")


main()
