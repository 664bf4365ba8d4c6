"""Object-based checkpoints, where Stillflow does more than TensorFlow or where the order of events matters."""

import numpy as np
import pytest

import stillflow as tf

L = tf.keras.layers


class Late(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.first = L.Dense(2)

    def build(self, input_shape):
        self.second = L.Dense(1)

    def call(self, inputs):
        return self.second(self.first(inputs))


def trained(model):
    model.compile("adam", "mse")
    model.train_on_batch(np.ones((2, 3)), np.ones((2, 1)))
    return model


def test_layers_that_build_makes_are_trained_and_saved():
    assert len(trained(Late()).trainable_weights) == 4


def test_variables_and_slots_made_after_loading_get_their_values(tmp_path):
    model = trained(tf.keras.Sequential([L.Dense(2), L.Dense(1)]))
    model.save_weights(str(tmp_path / "weights"))
    expected = model.train_on_batch(np.ones((2, 3)), np.ones((2, 1)))
    after = model.get_weights()
    tf.keras.backend.clear_session()
    model = tf.keras.Sequential([L.Dense(2), L.Dense(1)])
    model.compile("adam", "mse")
    model.load_weights(str(tmp_path / "weights"))
    trained_again = model.train_on_batch(np.ones((2, 3)), np.ones((2, 1)))
    assert trained_again == pytest.approx(expected)
    for got, wanted in zip(model.get_weights(), after, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


@pytest.mark.parametrize("saved_parts", [None, 2])
def test_a_partitioned_variable_takes_its_parts_or_a_whole(tmp_path, saved_parts):
    def variable(name, parts, value):
        options = {"partitioner": parts and tf.fixed_size_partitioner(parts), "initializer": tf.constant(value)}
        return tf.get_variable(name, **options)

    saved, restored = variable("a", saved_parts, [1.0, 2.0, 3.0]), variable("b", 2, [0.0, 0.0, 0.0])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Checkpoint(v=saved).save(tmp_path / "ckpt")
        tf.train.Checkpoint(v=restored).restore(path).assert_consumed().run_restore_ops()
        assert session.run(restored.as_tensor()).tolist() == [1, 2, 3]


def test_initializing_leaves_alone_what_a_later_restore_gives(tmp_path):
    pretrained, fresh = tf.Variable(1.0), tf.Variable(2.0)
    with tf.Session() as session:
        pretrained.load(5.0)
        path = tf.train.Checkpoint(v=pretrained).save(tmp_path / "ckpt")
        everything = tf.train.Checkpoint(a=pretrained, b=fresh).restore(None)
        tf.train.Checkpoint(v=pretrained).restore(path).run_restore_ops()
        everything.initialize_or_restore()
        assert session.run([pretrained, fresh]) == [5, 2]


def test_saving_and_restoring_again_adds_no_ops(tmp_path):
    table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, -1)
    checkpoint = tf.train.Checkpoint(table=table, v=tf.Variable(1.0))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        checkpoint.restore(checkpoint.save(tmp_path / "ckpt")).run_restore_ops()
        count = session.graph.version
        checkpoint.restore(checkpoint.save(tmp_path / "ckpt")).run_restore_ops()
        assert session.graph.version == count


def test_a_list_may_hold_itself_and_change_freely():
    module, kept = tf.Module(), tf.Variable(1.0)
    module.items = [tf.Variable(0.0)]
    module.items[0] = kept
    module.items.append(module.items)
    assert module.variables == (kept,)
    assert tf.contrib.checkpoint.list_objects(module)[2:] == [kept]
