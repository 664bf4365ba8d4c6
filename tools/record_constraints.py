"""Writes ops/constraints.txt. Run it with TensorFlow 1.15.5's Python.

Attr limits come from TensorFlow's op definitions. Ranks are found by building each op on placeholders, with one input
of a known rank at a time.
"""

import os

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

FOLDER = os.path.join(os.path.dirname(__file__), "..", "src", "stillflow", "ops")
RANKS = range(8)
HEADER = """\
# What TensorFlow 1.15.5 refuses while it builds an op. tools/record_constraints.py writes this file.
# `input:0|1` lists an input's ranks, `input:2+` gives its least, `attr=A|B` an attr's values, and `attr>1` the least
# value or length.
"""
# The ranks that these accept follow from their attrs.
DEPEND_ON_ATTRS = ("Bitcast", "DiagPart", "Einsum", "OneHot", "Pack", "ParallelConcat", "ReverseSequence", "Unpack")
# Stillflow also uses these at ranks that the probing misses.
NOT_CHECKED = {"RaggedGather", "RaggedTensorFromVariant", "RaggedTensorToVariant"}


def attr_values(op_def):
    """Values for the attrs that have no default, in a few variants of which one is likely to be valid."""
    for window in ([1, 1, 1, 1], [1, 1, 1, 1, 1], [1, 1], []):
        values = {}
        for attr in op_def.attr:
            allowed = attr.allowed_values.list
            if attr.HasField("default_value"):
                continue
            if attr.type == "type":
                values[attr.name] = (
                    tf.float32 if 1 in allowed.type or not allowed.type else tf.as_dtype(allowed.type[0])
                )
            else:
                values[attr.name] = {
                    "int": max(attr.minimum, 1),
                    "float": 0.5,
                    "bool": False,
                    "string": allowed.s[0] if allowed.s else "",
                    "shape": tf.TensorShape(None),
                    "list(int)": window,
                    "list(float)": [float(each) for each in window],
                    "list(type)": [tf.as_dtype(allowed.type[0]) if allowed.type else tf.float32],
                    "list(shape)": [tf.TensorShape(None)],
                }.get(attr.type, [])
        yield values


def builds(op_def, attrs, probed=None, rank=None):
    kinds = {attr.name: attr.default_value.type for attr in op_def.attr if attr.type == "type"}
    kinds.update(attrs)

    def tensor(argument):
        dtype = tf.as_dtype(argument.type or kinds.get(argument.type_attr) or tf.float32)
        shape = [None] * rank if argument.name == probed else None
        if argument.is_ref:
            return tf.raw_ops.VariableV2(shape=tf.TensorShape(shape), dtype=dtype)
        return tf.placeholder(dtype, shape)

    with tf.Graph().as_default():
        given = dict(dict.fromkeys(attr.name for attr in op_def.attr), **attrs)
        for each in op_def.input_arg:
            for inferred in (each.type_attr, each.number_attr, each.type_list_attr):
                given.pop(inferred, None)
            count = attrs.get(each.number_attr, 1) if each.number_attr or each.type_list_attr else None
            given[each.name] = tensor(each) if count is None else [tensor(each) for _ in range(count)]
        try:
            library(op_def).apply_op(op_def.name, **given)
        except (ValueError, TypeError, AttributeError, NotImplementedError):
            return False
    return True


def library(op_def):
    from tensorflow.python.framework.op_def_library import OpDefLibrary

    made = OpDefLibrary()
    made.add_op(op_def)
    return made


def rank_words(op_def):
    attrs = next((each for each in attr_values(op_def) if builds(op_def, each)), None)
    for argument in () if attrs is None or op_def.name in DEPEND_ON_ATTRS else op_def.input_arg:
        ranks = [rank for rank in RANKS if builds(op_def, attrs, argument.name, rank)]
        if argument.name == "element_shape":
            continue  # The constant -1 stands for an unknown rank, which no placeholder shows.
        if ranks and ranks[0] and ranks == list(RANKS[ranks[0] :]):
            yield "{}:{}+".format(argument.name, ranks[0])
        elif ranks and RANKS[-1] not in ranks:
            yield "{}:{}".format(argument.name, "|".join(map(str, ranks)))


def isolated_rank_words(op_def):
    """In a process of its own, since some shape functions crash on a rank that they do not expect."""
    reading, writing = os.pipe()
    if not os.fork():
        os.write(writing, " ".join(rank_words(op_def)).encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        words = pipe.read().split()
    os.wait()
    return words


def attr_words(op_def):
    for attr in op_def.attr:
        if attr.type == "string" and attr.allowed_values.list.s:
            yield "{}={}".format(attr.name, b"|".join(attr.allowed_values.list.s).decode())
        elif attr.has_minimum and (attr.minimum or attr.type == "int"):
            yield "{}>{}".format(attr.name, attr.minimum)


def main():
    tf.logging.set_verbosity(tf.logging.ERROR)
    with open(os.path.join(FOLDER, "index.txt")) as file:
        defined = {line.split()[0] for line in file}
    registered = op_def_registry.get_registered_ops()
    with open(os.path.join(FOLDER, "constraints.txt"), "w") as file:
        file.write(HEADER)
        for name in sorted(defined & set(registered) - NOT_CHECKED):
            words = [*isolated_rank_words(registered[name]), *attr_words(registered[name])]
            if words:
                print(name, *words, file=file)


if __name__ == "__main__":
    main()
