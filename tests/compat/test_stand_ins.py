"""What is left out can be imported, subclassed and used as a decorator. What TensorFlow never had cannot."""

import abc
import importlib
import pickle

import pytest

import stillflow as tf

MISSING = "contrib.layers.bow_encoder"


@pytest.mark.parametrize(
    "name",
    ["keras.no.such.module", "python.distribute.nothing", "contrib.tpu.nothing", "compat.v2.contrib", "tpu.rewrite"],
)
def test_a_module_that_tensorflow_never_had_does_not_import(name):
    with pytest.raises(ImportError):
        importlib.import_module(f"stillflow.{name}")


def test_nor_does_such_a_name():
    assert not hasattr(tf.distribute, "NoSuchStrategy")
    with pytest.raises(ImportError):
        exec("from stillflow.python.distribute.values import NoSuchVariable")


def test_every_module_that_it_had_does():
    for name in ("python.autograph.impl.api", "contrib.tensor_forest.python.tensor_forest", "compat.v2.compat.v1.nn"):
        assert importlib.import_module(f"stillflow.{name}").__name__.endswith(name)
    assert tf.python.ops.rnn.rnn_cell_impl.LSTMCell is tf.nn.rnn_cell.LSTMCell


def test_a_module_s_body_may_name_what_is_missing():
    names = {}
    exec("from stillflow.contrib.layers import bow_encoder\nclass Derived(bow_encoder): pass", names)
    for each in (names["bow_encoder"], names["Derived"]):
        with pytest.raises(NotImplementedError, match=f"tf.{MISSING} is in TensorFlow 1.15, but"):
            each([1], 2)
    assert not hasattr(tf.contrib.layers, "bow_encoder")


def test_what_a_stand_in_decorates_fails_when_it_runs():
    class Model(abc.ABC):
        @tf.python.autograph.impl.api.convert(recursive=True)
        def with_arguments(self):
            """Words."""
            return self

        @tf.contrib.eager.implicit_gradients
        @abc.abstractmethod
        def bare(self):
            pass

    class Mixed(Model, tf.distribute.Strategy):
        pass

    assert (Model.with_arguments.__doc__, hasattr(Mixed, "anything")) == ("Words.", False)
    for method, area in ((Model.with_arguments, "AutoGraph"), (Model.bare, "eager mode")):
        with pytest.raises(NotImplementedError, match=area):
            method(None)


def test_a_function_refuses_to_lose_an_effect():
    with tf.Graph().as_default():
        count = tf.Variable(0, use_resource=True)

        @tf.function
        def step(flag):
            tf.cond(flag, lambda: count.assign_add(1), lambda: tf.constant(0))

        with pytest.raises(NotImplementedError, match="would never run"):
            step(tf.placeholder(tf.bool))


def test_a_patched_logger_hears_hooks_until_the_patch_ends():
    from stillflow.api.platform import logs

    original = tf.logging.info
    with tf.test.mock.patch.object(tf.python.platform.tf_logging, "info") as patched:
        assert logs.info is patched
    assert logs.info is tf.logging.info is original


def test_a_module_is_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(tf.compat.v2.nn)) is tf.compat.v2.nn


def test_raw_ops_take_keywords_only():
    with tf.Graph().as_default():
        assert tf.raw_ops.Add(x=1, y=2).op.type == tf.python.ops.gen_math_ops.add(1, 2).op.type
        with pytest.raises(TypeError):
            tf.raw_ops.Add(1, 2)
