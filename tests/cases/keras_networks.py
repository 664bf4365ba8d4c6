"""Functional, Sequential and subclassed models as graphs: their structure, configs, side outputs and summaries."""

import json

import numpy as np


def _described(model):
    lines = []
    model.summary(print_fn=lines.append)
    config = json.loads(json.dumps(model.get_config(), default=lambda value: value.tolist()))
    return lines, config, [weight.name for weight in model.weights], model.input_names, model.output_names


def _branching(tf):
    L = tf.keras.layers
    a, b, unused = tf.keras.Input((2,), name="a"), tf.keras.Input((2,)), tf.keras.Input((1,))
    shared = L.Dense(2)
    shallow = shared(b)
    deep = shared(L.BatchNormalization()(shared(a)))
    inner = tf.keras.Sequential([L.Dropout(0.5, input_shape=(2,)), L.Dense(1, activity_regularizer="l2")])
    joined = L.add([deep, shallow])
    return tf.keras.Model([a, b, unused], [inner(b), inner(joined), deep]), shared


def functional(tf, t):
    tf.set_random_seed(1)
    model, shared = _branching(tf)
    inputs = [t.uniform(3, 2), t.uniform(3, 2), t.uniform(3, 1)]
    outputs = model(inputs, training=True)
    shapes = model.compute_output_shape([(7, 2), (7, 2), (7, 1)])
    own = [len(model.updates), len(model.get_updates_for(inputs)), len(model.get_updates_for(model.inputs))]
    nodes = [node.get_config() for node in shared.inbound_nodes]
    return _described(model), outputs, list(map(str, shapes)), own, model.get_losses_for(inputs), nodes


def rebuilt_and_cloned(tf, t):
    tf.set_random_seed(1)
    model, _ = _branching(tf)
    copies = [tf.keras.Model.from_config(model.get_config()), tf.keras.models.clone_model(model)]
    inputs = [t.uniform(3, 2), t.uniform(3, 2), t.uniform(3, 1)]
    on_tensors = tf.keras.models.clone_model(model, inputs)
    return [_described(each) for each in copies], on_tensors.outputs, on_tensors.input_names


def nested_structures(tf, t):
    class Pair(tf.keras.layers.Layer):
        def call(self, inputs, factor=1, other=None):
            return {"sum": inputs["x"] + inputs["y"] * factor, "other": other * 1.0}

    x, y = tf.keras.Input((1,), name="x"), tf.keras.Input((1,), name="y")
    model = tf.keras.Model({"x": x, "y": y}, Pair()({"x": x, "y": y}, 3, other=y))
    twin = tf.keras.Model.from_config(model.get_config(), {"Pair": Pair})
    return _described(twin), twin({"y": t.uniform(2, 1), "x": t.uniform(2, 1)})


def plain_ops(tf, t):
    tf.set_random_seed(1)
    x = tf.keras.Input((4,))
    left, right = tf.split(tf.nn.relu(x) * np.float32([1, 2, 3, 4]), 2, 1)
    model = tf.keras.Model(x, tf.concat([tf.keras.layers.Dense(1)(left[:, :1]), right], 1))
    twin = tf.keras.Model.from_config(model.get_config())
    data = t.uniform(2, 4)
    return _described(model)[0], model(data), twin(data)


def added_losses(tf, t):
    tf.set_random_seed(1)
    x = tf.keras.Input((2,))
    layer = tf.keras.layers.Dense(1)
    model = tf.keras.Model(x, layer(x))
    model.add_loss(tf.reduce_sum(model.output))
    model.add_loss(lambda: tf.reduce_sum(layer.kernel))
    twin = tf.keras.Model.from_config(model.get_config())
    data = t.uniform(3, 2)
    model(data), twin(data)
    return _described(twin)[0], model.get_losses_for(data), model.get_losses_for(None), twin.get_losses_for(data)


def sequential(tf, t):
    tf.set_random_seed(1)
    L = tf.keras.layers
    model = tf.keras.Sequential([L.Embedding(4, 2, mask_zero=True), L.Dense(3), L.Dense(1)], name="stack")
    model.pop()
    model.add(L.Activation("tanh"))
    outputs = model(t.feed([[1, 0]]))
    with_input = tf.keras.Sequential([tf.keras.Input((2,)), L.Dense(1)])
    copies = [tf.keras.Sequential.from_config(with_input.get_config()), tf.keras.models.clone_model(with_input)]
    return [_described(each) for each in (model, with_input, *copies)], outputs, outputs._keras_mask


def sequential_built_late(tf, t):
    tf.set_random_seed(1)
    model = tf.keras.Sequential([tf.keras.layers.Dense(2), tf.keras.layers.Dense(1)])
    early = [model.built, t.raises(model.summary), t.raises(lambda: model.weights), t.raises(model.build)]
    model.build((None, 3))
    lines = []
    model.summary(print_fn=lines.append)
    twin = tf.keras.Sequential.from_config(model.get_config())
    return early, lines, model.weights, twin.weights, str(model.compute_output_shape((4, 3)))


def subclassed(tf, t):
    tf.set_random_seed(1)
    L = tf.keras.layers

    class Block(L.Layer):
        def __init__(self):
            super().__init__()
            self.later = None
            self.inner = L.Dense(2)
            self.count = tf.Variable(0, trainable=False, name="count")

        def build(self, shape):
            self.later = L.BatchNormalization()
            self.gain = self.add_weight("gain", shape[-1:], initializer="ones", regularizer="l1")

        def call(self, inputs):
            self.add_update(self.count.assign_add(1))
            return self.later(self.inner(inputs * self.gain))

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.offset = tf.Variable(1.0, name="offset")
            self.blocks = []
            self.blocks.append(Block())
            self.heads = {"b": L.Dense(1), "a": [L.Dense(1)]}

        def call(self, inputs, training=None):
            hidden = self.blocks[0](inputs)
            return self.heads["a"][0](hidden) + self.heads["b"](hidden) + self.offset

    def names():
        kinds = (model.weights, model.trainable_weights, model.non_trainable_weights, model.layers, model.submodules)
        return [[each.name for each in kind] for kind in kinds] + [len(model.updates), len(model.get_updates_for(None))]

    model = Net()
    outputs, before = model(t.uniform(3, 2), training=True), names()
    model.blocks[0].trainable = False
    return outputs, before, names(), model.losses, t.raises(model.get_config), t.raises(model.blocks[0].get_config)


def layers_of_both_families(tf, t):
    tf.set_random_seed(1)

    class Holder(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.old = tf.layers.Dense(2)

        def call(self, inputs):
            return self.old(inputs)

    holder, x = Holder(), t.uniform(2, 2)
    with tf.layers.experimental.keras_style_scope():
        styled = tf.layers.Dense(1)
    with tf.variable_scope("outer"):
        outputs = [holder(x), styled(x), tf.keras.layers.Dense(1)(x)]
    line = [isinstance(tf.nn.rnn_cell.GRUCell(1), each) for each in (tf.layers.Layer, tf.keras.layers.Layer, tf.Module)]
    return outputs, [each.op.type for each in holder.weights], line, isinstance(styled, tf.keras.layers.Dense)


def mistakes(tf, t):
    t.skip_names()
    K, L = tf.keras, tf.keras.layers
    x, y = K.Input((2,)), K.Input((2,))
    dense = L.Dense(1)

    class Forgetful(K.Model):
        def __init__(self):
            self.layer = L.Dense(1)

    attempts = [
        lambda: K.Model(x, L.add([x, y])),
        lambda: K.Model([x, x], dense(x)),
        lambda: K.Model(x, L.Dense(1, name="twice")(L.Dense(1, name="twice")(x))),
        lambda: K.Model(tf.placeholder(tf.float32, [1]), dense(x)),
        lambda: K.Model(x, tf.constant(1.0)),
        lambda: K.Model(x, tf.layers.dense(x, 1)),
        lambda: K.Model(x, dense(x)).get_layer("absent"),
        lambda: K.Sequential([1]),
        lambda: K.Sequential().pop(),
        lambda: K.Input(),
        lambda: L.Dense(1, colour=1),
        lambda: L.Dense(1).output,
        lambda: dense.get_input_at(9),
        lambda: dense(K.Input((3,))),
        lambda: dense.set_weights([np.zeros((3, 1)), np.zeros(1)]),
        lambda: L.deserialize({"class_name": "Absent", "config": {}}),
        Forgetful,
    ]
    return [t.raises(each) for each in attempts]


def modules(tf, t):
    class HTTPScale2D(tf.Module):
        def __init__(self, inner=None, name=None):
            super().__init__(name)
            with self.name_scope:
                self.z, self.fixed = tf.Variable(2.0, name="z"), tf.Variable(1.0, trainable=False, name="fixed")
            self.inner, self.again = inner, {"z": (self.z,)}

        @tf.Module.with_name_scope
        def __call__(self, x):
            return (self.inner(x) if self.inner else x) * self.z

    module = HTTPScale2D(HTTPScale2D(name="inner"))
    module.inner.parent = module
    names = [[each.name for each in kind] for kind in (module.variables, module.trainable_variables, module.submodules)]
    return module(t.uniform(2)), module.name, names, t.raises(lambda: tf.Module("not a name"))


def checkpoint_keys(tf, t):
    t.skip_names()
    L = tf.keras.layers

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.stack = tf.keras.Sequential([L.Dense(2), L.ReLU(), L.BatchNormalization()])
            self.parts = {"a": [L.Dense(1)]}

        def call(self, x):
            return self.parts["a"][0](self.stack(x))

    net, module, x = Net(), tf.Module(), tf.keras.Input((2,))
    module.weight = tf.Variable(3.0)
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
    optimizer = tf.train.AdamOptimizer()
    optimizer.minimize(tf.reduce_sum(net(t.uniform(2, 2))))
    arrays = tf.contrib.checkpoint.NumpyState()
    arrays.seen = np.arange(3)
    iterator = tf.data.Dataset.range(5).make_one_shot_iterator()
    held = {"net": net, "module": module, "table": table, "optimizer": optimizer, "arrays": arrays}
    checkpoint = tf.train.Checkpoint(functional=tf.keras.Model(x, L.Dense(1)(x)), iterator=iterator, **held)
    step = iterator.get_next()
    t.run([table.insert("a", np.int64(7)), step])
    path = checkpoint.save(t.folder + "/all", t.session)
    t.run([table.insert("a", np.int64(8)), module.weight.assign(0.0), step])
    arrays.seen = np.zeros(1)
    checkpoint.restore(path).assert_consumed().run_restore_ops(t.session)
    keys = [name for name, _ in tf.train.list_variables(path)]
    return keys, t.run([table.lookup(tf.constant("a")), module.weight, step]), arrays.seen


def checkpoint_keys_of_templates_and_own_lists(tf, t):
    t.skip_names()

    class Stack(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self._layers = [tf.keras.layers.Dense(1)]

        def call(self, x):
            return self._layers[0](x)

    def outer(x):
        return tf.layers.dense(x, 1) * tf.make_template("inner", lambda: tf.get_variable("v", [1]))()

    stack, template = Stack(), tf.make_template("outer", outer)
    template(stack(t.uniform(1, 2)))
    path = tf.train.Checkpoint(stack=stack, template=template).save(t.folder + "/all", t.session)
    return [name for name, _ in tf.train.list_variables(path)], len(stack.weights)


def configs_of_cells(tf, t):
    R = tf.nn.rnn_cell
    cells = [R.BasicRNNCell(1), R.GRUCell(2, "relu", kernel_initializer=tf.ones_initializer()), R.BasicLSTMCell(3)]
    cells.append(R.LSTMCell(4, True, initializer=tf.zeros_initializer(), num_proj=2))
    copies = [type(cell).from_config(cell.get_config()) for cell in cells]
    for cell in copies[1::2]:
        cell(t.uniform(1, 1), cell.zero_state(1, tf.float32))
    return [cell.get_config() for cell in cells], [cell.weights for cell in copies[1::2]]


def assigning_to_a_property(tf, t):
    class Fixed(tf.Module):
        size = property(lambda self: 3)

    return [t.raises(lambda size=size: setattr(Fixed(), "size", size)) for size in (3, 4)]


def stray_argument_of_a_subclass(tf, t):
    class Careless(tf.keras.Model):
        def __init__(self):
            super().__init__(self)

    return Careless().name
