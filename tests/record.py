"""Records TensorFlow 1.15.5's answers to the cases. With that TensorFlow's Python: record.py [AREA...]"""

import json
import os
import sys
import traceback
import warnings

import harness

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
warnings.simplefilter("ignore")


def write(name, answers):
    lines = (json.dumps(key) + ":" + json.dumps(value, separators=(",", ":")) for key, value in answers.items())
    harness.answers_path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def op_definitions(tf):
    """For each op type: its inputs, its outputs, and its attrs with their kinds and defaults."""
    from tensorflow.python.framework import op_def_registry

    def argument(each):
        kind = each.type_attr or each.type_list_attr or tf.as_dtype(each.type).name
        count = each.number_attr + "*" if each.number_attr or each.type_list_attr else ""
        return "{}: {}{}{}".format(each.name, "ref " * each.is_ref, count, kind)

    def attr(each):
        return [each.type] + [each.default_value.SerializeToString().hex()] * each.HasField("default_value")

    tf.contrib.rnn, tf.contrib.seq2seq  # noqa: B018 (loading them registers their ops)
    return {
        name: [
            [argument(a) for a in op.input_arg],
            [argument(a) for a in op.output_arg],
            {a.name: attr(a) for a in op.attr},
        ]
        for name, op in sorted(op_def_registry.get_registered_ops().items())
    }


def passing_no_gradient(tf):
    """For each op type that may be differentiated, whether it is declared to pass no gradient."""
    from tensorflow.python.framework import ops

    tf.contrib.rnn, tf.contrib.seq2seq  # noqa: B018 (loading them registers their ops)
    registry = ops._gradient_registry
    return {name: registry.lookup(name) is None for name in sorted(registry.list())}


TABLES = {"op_definitions": op_definitions, "passing_no_gradient": passing_no_gradient}


def main():
    import tensorflow as tf

    assert tf.__version__ == "1.15.5", "The answers come from TensorFlow 1.15.5, not " + tf.__version__
    tf.logging.set_verbosity(tf.logging.ERROR)
    failed = False
    for area in sys.argv[1:] or [*harness.areas(), *TABLES]:
        answers = TABLES[area](tf) if area in TABLES else {}
        for name, case in ({} if answers else harness.cases_of(area)).items():
            try:
                answers[name] = harness.observe(case, tf)[0]
            except Exception:
                failed = True
                print(area, name, "fails on TensorFlow:", traceback.format_exc(limit=3)[:1500], sep="\n")
        write(area, answers)
    sys.exit(failed)


if __name__ == "__main__":
    main()
