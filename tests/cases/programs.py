"""What real programs lean on."""

import numpy as np


def einsum_op(tf, t):
    a, m, v = t.uniform(2, 3, 3), t.uniform(3, 4), t.uniform(4)
    uses = {"bij,jk->kbi": [a, m], "ij,j->": [m, v], "ij,k->ki": [m, v], "bij->jb": [a], "bij,bjk->bik": [a, a]}
    return [tf.raw_ops.Einsum(inputs=inputs, equation=equation) for equation, inputs in uses.items()]


def formatted_values(tf, t):
    texts = [b"a\"b\n\xc3\xa9\\'", [b"\xff\t\x01"]]
    numbers = [
        [1.0, 1.5, 1e-7, 1e10, 123456789.0, 1 / 3, 0.1, np.nan, -np.inf],
        np.array([1 / 3, 0.1]),
        np.float16(0.1),
    ]
    return [tf.strings.format("<{}>", [t.feed(each)], summarize=-1) for each in [*texts, *numbers, [True]]]


def named_examples(tf, t):
    value = tf.train.Feature(int64_list=tf.train.Int64List(value=[3, 4]))
    record = tf.train.Example(features=tf.train.Features(feature={"a b": value, "c": value})).SerializeToString()
    features = {"a b": tf.FixedLenFeature([2], tf.int64), "c": tf.VarLenFeature(tf.int64)}
    one = t.feed(np.array(record, object))
    parsed = tf.parse_single_example(one, features, example_names="first")
    batch = tf.parse_example([record, b""], features, example_names=["good", "empty"])
    starts = []
    for fetch in (parsed, batch):
        try:
            t.run(fetch, {one: b""})
        except tf.errors.InvalidArgumentError as error:
            starts.append([name for name in ("first", "good", "empty") if "Name: " + name in error.message])
    return parsed, starts


def sparse_updates_with_repeated_rows(tf, t):
    t.skip_names()
    rows, tables, steps = t.feed([2, 0, 2, 2]), [], []
    for resource, optimizer in enumerate([tf.train.AdagradOptimizer(0.1), tf.train.MomentumOptimizer(0.1, 0.9)]):
        tables.append(tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2), use_resource=bool(resource)))
        steps.append(optimizer.minimize(tf.reduce_sum(tf.gather(tables[-1], rows) ** 2)))
    uniques = [op.outputs[0] for op in tf.get_default_graph().get_operations() if op.type == "Unique"]
    return t.run(steps), t.run([steps, uniques]), t.run(steps), t.run(tables)


def keras_sparse_test(tf, t):
    return [tf.keras.backend.is_sparse(each) for each in (tf.SparseTensor([[0]], [1], [2]), t.feed(1.0))]


def partial_runs(tf, t):
    t.skip_names()
    a, b, counter = tf.placeholder(tf.float32), tf.placeholder(tf.float32), tf.Variable(0.0)
    counted = tf.assign_add(counter, 1.0)
    with tf.control_dependencies([counted]):
        first = tf.cond(a > 0, lambda: a + tf.random_uniform([], seed=1), lambda: -a)
        second = tf.while_loop(lambda x: x < 50, lambda x: x * b, [first])
    session, seen = t.session, []
    for _ in range(2):
        handle = session.partial_run_setup([first, second], [a, b])
        seen.append(session.partial_run(handle, {"first": first}, {a: 2}))
        seen += [session.partial_run(handle, [second], {b: 3}), t.run(counter)]
        seen.append(t.raises(lambda: session.partial_run(handle, first)))  # noqa: B023
    for fetch, feeds in ((second, {}), (first, {}), (counted, {}), (second, {a: 1, b: 2})):
        handle = session.partial_run_setup([first, second], [a, b])
        session.partial_run(handle, first, {a: 2})
        seen.append(t.raises(lambda: session.partial_run(handle, fetch, feeds)))  # noqa: B023
    return seen


def zero_padded_embedding(tf, t):
    table = t.uniform(4, 2)
    padded = tf.concat([tf.zeros([1, 2]), table[1:, :]], 0)
    return t.gradients(tf.nn.embedding_lookup(padded, t.feed([[0, 3, 1], [3, 0, 0]])), [table])
