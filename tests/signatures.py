"""Describes signatures as text. Run with TensorFlow 1.15.5's Python, it records that version's public ones."""

import functools
import inspect
import json
import re
from pathlib import Path

HERE = Path(__file__).parent
ANSWERS = HERE / "answers/signatures.json"
CONTRIB = "layers|slim|rnn|framework|seq2seq|legacy_seq2seq|training|opt|metrics|losses|crf|data|lookup"
UNRECORDED = re.compile(
    r"(python|core|examples|raw_ops|keras|estimator|distribute|tpu|lite|pywrap_tensorflow|ragged|app\.flags|flags|contrib\.(?!(%s)\.))"
    % CONTRIB
    + r"\b"
)


def _default(value):
    """Plain values as they are. A window such as (1, 1) means the same as 1, and other objects cannot be compared."""
    if isinstance(value, tuple) and len(value) > 1 and len(set(map(repr, value))) == 1:
        value = value[0]
    value = value.decode() if isinstance(value, bytes) else value
    if type(value) in (type(None), bool, int, float, str):
        return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
    return value.name if type(value).__name__ == "DType" else "..."


def describe(function, is_method=False):
    """The parameters, one word each, or None if Python cannot tell."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[is_method:]
    except (TypeError, ValueError):
        return None
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [
        stars.get(each.kind) or each.name + ("" if each.default is each.empty else "=" + _default(each.default))
        for each in parameters
    ]


def signatures_of(name, value):
    """A function's signature, or those of a class's constructor and public methods."""
    if not inspect.isclass(value):
        return {name: describe(value)} if inspect.isfunction(value) else {}
    return {
        name + "." + method: describe(getattr(value, method), is_method=True)
        for method in dir(value)
        if (method == "__init__" or method[0] != "_")
        and inspect.isfunction(inspect.getattr_static(value, method, None))
    }


def main():
    import tensorflow as tf
    import tensorflow.contrib.slim.nets

    assert tf.__version__ == "1.15.5"
    tf.logging.set_verbosity(tf.logging.ERROR)
    recorded = {}
    for line in (HERE.parent / "src/stillflow/compat/tensorflow_names.txt").read_text().splitlines():
        name = line.split()[0]
        if name not in ("module", "#") and not UNRECORDED.match(name):
            try:
                value = functools.reduce(getattr, name.split("."), tensorflow)
            except AttributeError:
                continue
            found = {
                key[len(name) :]: " ".join(words)
                for key, words in signatures_of(name, value).items()
                if words is not None
            }
            # What a class inherits from the standard library or from Keras is not TensorFlow 1's API.
            recorded[name] = {
                key: text for key, text in found.items() if not key or _is_api(getattr(value, key[1:]), key)
            }
    lines = (
        json.dumps(name) + ":" + json.dumps(found, separators=(",", ":")) for name, found in recorded.items() if found
    )
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _is_api(method, key):
    if key == ".build":
        return False  # Only the base class calls it, by position.
    return method.__module__.startswith("tensorflow") and (key == ".__init__" or ".keras." not in method.__module__)


if __name__ == "__main__":
    main()
