"""Dense tables, accumulators and loss scales."""

import numpy as np


def _filled(tf, t, keys, empty, deleted):
    keys = tf.constant(keys, tf.string if isinstance(np.ravel(empty)[0], str) else tf.int64)
    table = tf.lookup.experimental.DenseHashTable(keys.dtype, tf.float32, [-1.0, -2.0], empty, deleted, 4)
    t.run(table.insert(keys[:-1], np.arange(8, dtype=np.float32).reshape(4, 2)))
    exported = t.run(table.export())
    t.run(table.erase(keys[:1]))
    reserved = t.raises(lambda: t.run(table.lookup(tf.constant([empty], keys.dtype))))
    return exported, reserved, t.run([table.lookup(keys), table.size()]), table.lookup(keys).shape.as_list()


def dense_table_buckets(tf, t):
    t.skip_names()
    return [
        _filled(tf, t, [3, 11, 19, -4, 7], 0, -1),
        _filled(tf, t, [[1, 2], [3, 4], [5, 6], [-7, 8], [9, 9]], [0, 0], [-1, -1]),
        _filled(tf, t, ["a", "bb", "a longer key", "d", "e"], "", "$"),
        _filled(tf, t, [["a", "b"], ["c", "d"], ["e", "f"], ["g", "h"], ["i", "j"]], ["", ""], ["$", "$"]),
    ]


def dense_table_checkpoint(tf, t):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, 0, -1, 8)
    t.skip_names()
    saver = tf.train.Saver()
    t.run(table.insert([1, 9], [10, 90]))
    path = saver.save(t.session, t.folder + "/table")
    t.run(table.insert([2], [20]))
    saver.restore(t.session, path)
    return tf.train.list_variables(path), t.run(table.lookup([1, 2, 9]))


def accumulators(tf, t):
    t.skip_names()
    dense, rows = tf.ConditionalAccumulator(tf.float32, [2]), tf.SparseConditionalAccumulator(tf.float32, [4, 1])
    t.run(dense.set_global_step(1))
    for step in range(3):
        t.run([dense.apply_grad([step, 1.0], step), rows.apply_grad([step, 3], [[1.0], [step + 0.0]])])
    counts = t.run([dense.num_accumulated(), rows.num_accumulated()])
    past_the_end = t.raises(lambda: t.run(rows.apply_grad([4], [[1.0]])))
    return counts, past_the_end, t.run([dense.take_grad(2), list(rows.take_grad(1))])


def dynamic_loss_scale(tf, t):
    t.skip_names()
    weight, factor = tf.Variable(1.0), tf.placeholder(tf.float32, [])
    scale = tf.train.experimental.DynamicLossScale(4, increment_period=2)
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(tf.train.MomentumOptimizer(0.1, 0.5), scale)
    step, seen = optimizer.minimize(weight * factor, tf.train.get_or_create_global_step()), []
    for value in (1, 2, np.inf, 1, np.nan, np.nan, np.nan, 3, 1):
        t.run(step, {factor: value})
        seen.append(t.run([weight, scale(), tf.train.get_global_step()]))
    return seen, [each.name for each in tf.global_variables()]


def database_rows(tf, t):
    import sqlite3

    t.skip_names()
    database = sqlite3.connect(t.folder + "/rows?.db")
    database.executescript("CREATE TABLE t (a, b, c); INSERT INTO t VALUES ('x', '12', 1), (5, NULL, 2.5);")
    database.close()
    rows = tf.data.experimental.SqlDataset(
        "sqlite", t.folder + "/rows?.db", "SELECT * FROM t", (tf.string, tf.int32, tf.float64)
    )
    return t.run(rows.batch(2).make_one_shot_iterator().get_next())


def resampled_classes(tf, t):
    t.skip_names()
    skewed = tf.data.Dataset.from_tensor_slices([0, 0, 0, 1]).repeat()
    shares = []
    for known in (None, [0.75, 0.25]):
        pairs = skewed.apply(tf.data.experimental.rejection_resample(lambda x: x, [0.5, 0.5], known, seed=1))
        classes, values = t.run(pairs.batch(400).make_one_shot_iterator().get_next())
        shares.append([bool(abs(classes.mean() - 0.5) < 0.08), bool((classes == values).all())])
    return shares


def session_handles(tf, t):
    t.skip_names()
    x = t.feed([1.0, 2.0])
    handle = t.run(tf.get_session_handle(x * 2))
    holder, value = tf.get_session_tensor(handle.handle, tf.float32)
    seen = [handle.eval(), t.run(value + 1, {holder: handle.handle}), t.run(x * 10, {x: handle})]
    name = handle.get_raw_handle()
    dropped, drop = tf.delete_session_tensor(name)
    t.run(drop, {dropped: name})
    return seen, t.raises(handle.eval), t.raises(lambda: t.run(value, {holder: name}))
