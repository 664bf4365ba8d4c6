"""Small behaviours that programs lean on without saying so."""

import array
import ctypes
import importlib

import numpy as np


def weighted_sparse_lookups(tf, t):
    t.skip_names()
    where, found = [[0, 0], [0, 1], [1, 0]], []
    ids = tf.SparseTensor(where, np.int64([1, 4, 2]), [2, 2])
    weights = tf.SparseTensor(where, t.feed([1.0, 2.0, 3.0]), [2, 2])
    for params in (t.uniform(6, 4), t.uniform(6, 2, 3), t.uniform(6)):
        for combiner in ("sum", "mean", "sqrtn"):
            rows = tf.nn.embedding_lookup_sparse(params, ids, weights, combiner=combiner)
            found.append([rows, t.run(t.gradients(rows, [params, weights.values]))])
    return found


def joined_batches_take_the_first_shape(tf, t):
    free, fixed = t.feed([1], shape=[None]), tf.constant([7, 7, 7])
    batch = tf.train.batch_join([[free], [fixed]], 2, dynamic_pad=True)
    for enqueue in tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)[0].enqueue_ops:
        t.run(enqueue)
    return batch, str(tf.train.batch_join([[fixed], [free]], 2).shape)


def gradient_checker_on_a_strided_start(tf, t):
    t.skip_names()
    start = np.arange(6.0).reshape(2, 3).T
    x = tf.constant(start)
    with t.session.as_default():
        return tf.test.compute_gradient(x, (3, 2), (x * x)[::-1], (3, 2), x_init_value=start)


def layer_losses_and_updates_by_input(tf, t):
    t.skip_names()
    x, other, count = t.uniform(4, 2), t.uniform(4, 2), tf.Variable(0.0)
    norm = tf.layers.BatchNormalization()
    dense = tf.layers.Dense(1, activity_regularizer=tf.nn.l2_loss, kernel_regularizer=tf.nn.l2_loss)
    shifted = x + 1
    normalized = norm(shifted, training=True)
    dense(normalized), dense(other)
    norm.add_update(count.assign_add(1.0))
    asked = (None, x, [shifted], [normalized], [other], [x, other], [])
    return [[len(norm.get_updates_for(each)), len(dense.get_losses_for(each))] for each in asked]


def nested_functions_after_import(tf, t):
    t.skip_names()
    Defun = importlib.import_module(tf.__name__ + ".python.framework.function").Defun
    inner = Defun(tf.float32, func_name="Inner")(lambda y: (y + y, y * y))
    name = Defun(tf.float32, func_name="Outer")(lambda x: tf.subtract(*inner(x)))(10.0).name
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        return tf.Session().run(tf.import_graph_def(graph_def, return_elements=[name]))


def closing_a_tensor_array(tf, t):
    return t.run(tf.TensorArray(tf.float32, size=3).close())


def array_likes(tf, t):
    class Interface:
        held = np.arange(3.0)
        __array_interface__ = held.__array_interface__

    given = [Interface(), array.array("d", [1, 2]), array.array("h", [3]), (ctypes.c_int * 2)(1, 2), bytearray(b"ab")]
    return [[tf.convert_to_tensor(each), tf.constant(each, tf.float32)] for each in given]


def exception_subclasses(tf, t):
    t.skip_names()
    x, inner = t.uniform(2), []
    tf.cond(x[0] > 0, lambda: inner.append(x + 1) or x, lambda: x)
    tf.while_loop(lambda y: y[0] < 3, lambda y: inner.append(y + 1) or inner[-1], [x])
    variable, image = tf.Variable(1, use_resource=True), t.uniform(1, 2, 2, 1)
    crop = tf.image.crop_and_resize(image, [[0, 0, 1, 1.0]], t.feed([5]), [1, 1])
    attempts = [
        lambda: bool(x),
        lambda: [*x],
        lambda: 1 in x,
        lambda: bool(variable),
        lambda: t.run(inner[0]),
        lambda: t.run(inner[1]),
        lambda: inner[1] * 2,
        lambda: tf.identity(inner[1]),
        lambda: t.run(crop),
    ]
    return [t.raises(each) for each in attempts]


def sparse_gradients_through_concat(tf, t):
    t.skip_names()
    found = []
    for shape in ("static", None):
        parts = [t.uniform(2, 2, shape=shape) for _ in range(2)]
        for axis in (0, 1):
            (grad,) = tf.gradients(tf.gather(tf.concat(parts, axis), [0, 1, 1]), parts[0])
            found.append(t.run([grad.values, grad.indices, grad.dense_shape]))
    return found


def standardizing_integer_images(tf, t):
    pixels = t.random.randint(0, 255, (4, 4, 3))
    return [tf.image.per_image_standardization(t.feed(pixels.astype(kind))) for kind in (np.uint8, np.uint16)]


def graph_seeds_after_composite_layers(tf, t):
    tf.set_random_seed(3)
    where, table, x = [[0, 0], [0, 1], [2, 0]], t.uniform(6, 4), t.uniform(2, 3, 2, shape=[None, 3, 2])
    ids = tf.SparseTensor(where, t.feed(np.int64([1, 4, 2])), [3, 2])
    weights = tf.SparseTensor(where, t.feed([1.0, 2.0, 3.0]), [3, 2])
    found = [tf.nn.swish(x), *(tf.contrib.layers.unit_norm(x, dim) for dim in range(3))]
    for combiner in ("sum", "mean", "sqrtn"):
        found.append(tf.nn.embedding_lookup_sparse(table, ids, weights, combiner=combiner))
        for given, default in ((weights, None), (None, 1)):
            found.append(tf.nn.safe_embedding_lookup_sparse(table, ids, given, combiner, default))
    return found, tf.random_uniform([3])
