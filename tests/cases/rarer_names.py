"""Critical sections, ragged stacks, filtered resizing, buckets and other names that a few programs need."""

import importlib

import numpy as np


def critical_section(tf, t):
    return tf.CriticalSection(name="section").execute(lambda: [t.feed(1.0) + 1, t.feed(2)])


def critical_sections_of_one_run_take_turns(tf, t):
    t.skip_names()
    section, count = tf.CriticalSection(), tf.Variable(0, use_resource=True)

    def bump(step):
        before = count.read_value()
        with tf.control_dependencies([count.assign(before + step)]):
            return tf.identity(before)

    flat = [section.execute(lambda: bump(1)) for _ in range(4)]
    flat.append(section.execute(lambda: bump(flat[0] * 0 + 1)))
    looped = tf.while_loop(lambda i: i < 3, lambda i: i + 1 + 0 * section.execute(lambda: bump(1)), [0])
    seen, _ = t.run([flat, looped])
    refusals = [
        lambda: section.execute(lambda: section.execute(lambda: tf.constant(1))),
        lambda: tf.CriticalSection().execute(count.read_value),
    ]
    return len(set(seen)), t.run(count), [t.raises(each) for each in refusals]


def critical_sections_in_branches_and_loops(tf, t):
    t.skip_names()
    section, total, x = tf.CriticalSection(), tf.Variable(0.0, use_resource=True), t.feed(3.0)

    def add(amount):
        return section.execute(lambda: total.assign_add(amount * x))

    def step(i, last):
        return i + 1, tf.cond(i > 0, lambda: add(i) + add(last * 0), lambda: last) + 0 * add(i + 1)

    square = section.execute(lambda: x * x)
    t.run(tf.while_loop(lambda i, last: i < 3, step, [0.0, 0.0]))
    return t.run([total, square, tf.gradients(square, x)])


def ragged_stack(tf, t):
    t.skip_names()
    a, b = tf.ragged.constant([[1, 2], [3, 4, 5]]), tf.ragged.constant([[6], []], tf.int32)
    dense, deep = t.feed([[7, 8, 9], [1, 2, 3]]), tf.ragged.constant([[[1], [2, 3]], [[4]]])
    found = [tf.ragged.stack([a, b, dense], axis) for axis in (0, 1)]
    found += [
        tf.ragged.stack([a, a], -1),
        tf.ragged.stack([dense[0], dense[1]]),
        tf.ragged.stack([dense, dense[:1, :2]]),
    ]
    found += [tf.ragged.stack([deep, deep * 2], axis) for axis in range(4)]
    split = tf.ragged.stack_dynamic_partitions
    found += [split(dense[0], [2, 0, 2], 4), split(a, [1, 0], 2), split(a, a % 2, 2), split(dense, 1, 2)]
    return [each.to_list() if hasattr(each, "to_list") else each.tolist() for each in t.run(found)]


def filtered_resizing(tf, t):
    t.skip_names()
    image, found = t.uniform(1, 9, 4, 2), []
    for method in ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"):
        for antialias in (True, False):
            found.append(tf.compat.v2.image.resize(image, [4, 5], method, antialias=antialias))
    pixels = t.feed(np.arange(48, dtype=np.uint8).reshape(8, 6, 1))
    found.append(tf.compat.v2.image.resize_with_pad(pixels, 3, 4, antialias=True))
    for kind in ("box", "lanczos1"):
        options = {"scale": [0.5, 1.5], "translation": [1.0, -2.0], "kernel_type": kind}
        found.append(tf.raw_ops.ScaleAndTranslate(images=image, size=[5, 6], **options))
    return found, t.gradients(found[2], image), t.gradients(found[-1], image)


def seeds_after_atrous_conv2d_transpose(tf, t):
    tf.set_random_seed(1)
    found = []
    for padding, side, known in (("SAME", 3, "static"), ("VALID", 5, "static"), ("SAME", 3, [None, None, 1, 2])):
        filters, shape = t.uniform(2, 2, 1, 2, shape=known), t.feed([1, side, side, 1])
        found += [
            tf.nn.atrous_conv2d_transpose(t.uniform(1, 3, 3, 2), filters, shape, 2, padding),
            tf.random_uniform([]),
        ]
    return t.run(found)


def functions_with_a_given_name(tf, t):
    function = importlib.import_module(tf.__name__ + ".python.framework.function")
    found = [function.Defun(tf.float32, func_name="Twice")(lambda x: x * 2)(t.feed(1.0)) for _ in range(2)]
    overloaded = function.Defun(func_name="First")(lambda x, y, z: x + 1)
    found += [overloaded(t.feed(each), t.feed("a"), t.feed(True)) for each in (1, 2.0)]
    return t.run(found), sorted(each.signature.name for each in tf.get_default_graph().as_graph_def().library.function)


def best_f1_score(tf, t):
    t.skip_names()
    labels, scores = t.feed([1, 0, 1, 1, 0]), t.feed([0.9, 0.6, 0.4, 0.7, 0.1])
    value, update = tf.contrib.metrics.f1_score(labels, scores, t.feed([1.0, 2.0, 1.0, 1.0, 1.0]), 11)
    return t.run(value), t.run(update), t.run(value), sorted(each.name for each in tf.local_variables())


def buckets_of_similar_lengths(tf, t):
    t.skip_names()
    length = tf.data.Dataset.from_tensor_slices([1, 5, 2, 6, 3, 9, 4]).make_one_shot_iterator().get_next()
    batch = tf.contrib.training.bucket_by_sequence_length(
        length, {"ids": tf.range(length), "size": length}, 2, [4], dynamic_pad=True, keep_input=length < 9
    )
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(t.session, coordinator)
    found = sorted((lengths.tolist(), rows["ids"].tolist()) for lengths, rows in (t.run(batch) for _ in range(2)))
    coordinator.request_stop()
    coordinator.join(threads)
    return found, str(batch[1]["ids"].shape)
