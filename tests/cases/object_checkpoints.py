import os


def _model(tf, t):
    layer, scale = tf.layers.Dense(2), tf.Variable(2.0, name="scale")
    shift = tf.make_template("shift", lambda x: x + tf.get_variable("by", initializer=[1.0, 2.0]))
    loss = tf.reduce_sum(tf.square(shift(layer(t.uniform(3, 4)) * scale)))
    optimizer = tf.train.AdamOptimizer(0.1)
    step = optimizer.minimize(loss)
    checkpoint = tf.train.Checkpoint(net=tf.train.Checkpoint(layer=layer), optimizer=optimizer)
    checkpoint.parts = {"a/b.c": [scale], "shift": shift}
    return checkpoint, step, loss


def keys_and_restoring(tf, t):
    t.skip_names()
    tf.set_random_seed(1)
    checkpoint, step, loss = _model(tf, t)
    t.run(step)
    path = checkpoint.save(os.path.join(t.folder, "new", "model"), t.session)
    losses = [t.run([loss, step])[0] for _ in range(3)]
    checkpoint.restore(tf.train.latest_checkpoint(os.path.dirname(path))).assert_consumed().run_restore_ops(t.session)
    losses += [t.run([loss, step])[0] for _ in range(3)]
    keys = [pair for pair in tf.train.list_variables(path) if "OBJECT_CONFIG" not in pair[0]]
    return os.path.basename(path), keys, losses, t.run(checkpoint.save_counter)


def partial_matches(tf, t):
    t.skip_names()
    saved = tf.train.Checkpoint(a=tf.Variable(1.0), b=tf.Variable(2.0))
    path = saved.save(os.path.join(t.folder, "model"), t.session)
    fewer, more = tf.train.Checkpoint(a=tf.Variable(5.0)), tf.train.Checkpoint(c=tf.Variable(7.0))
    statuses = [fewer.restore(path).expect_partial(), more.restore(path).expect_partial(), more.restore(None)]
    more.b = tf.Variable(6.0)
    checks = ("assert_consumed", "assert_existing_objects_matched", "assert_nontrivial_match")
    for status in statuses[:2]:
        status.initialize_or_restore(t.session)
    verdicts = [[t.raises(getattr(status, check)) for check in checks] for status in statuses]
    return verdicts, t.run([fewer.a, more.b, more.c]), t.raises(lambda: tf.train.Checkpoint(a=1))


def from_a_saver(tf, t):
    t.skip_names()
    tf.Variable(1.0, name="value")
    tf.Variable(4, name="save_counter", dtype=tf.int64)
    path = tf.train.Saver().save(t.session, os.path.join(t.folder, "model"))
    with tf.Graph().as_default(), tf.Session() as session:
        checkpoint = tf.train.Checkpoint(other=tf.Variable(3.0, name="value"))
        checkpoint.restore(path).initialize_or_restore(session)
        return session.run([checkpoint.other, checkpoint.save_counter])


def manager(tf, t):
    t.skip_names()
    step = tf.train.get_or_create_global_step()
    checkpoint, seen = tf.train.Checkpoint(step=step), []
    with t.session.as_default():
        for numbers in ((None, None, None), (10, step)):
            kept = tf.train.CheckpointManager(checkpoint, t.folder, max_to_keep=2, checkpoint_name="m")
            paths = [kept.latest_checkpoint or "", *[kept.save(each) for each in numbers], *kept.checkpoints]
            seen.append([os.path.basename(each) for each in [*paths, tf.train.latest_checkpoint(t.folder)]])
    return (
        seen,
        sorted({name.partition(".")[0] for name in os.listdir(t.folder)}),
        t.raises(lambda: tf.train.CheckpointManager(checkpoint, t.folder, 0)),
    )


def cell_keys(tf, t):
    t.skip_names()
    cells = tf.nn.rnn_cell
    cell = cells.MultiRNNCell([cells.LSTMCell(2, num_proj=2), cells.DropoutWrapper(cells.GRUCell(2))])
    cell(t.uniform(1, 2), cell.zero_state(1, tf.float32))
    path = tf.train.Checkpoint(cell=cell).write(os.path.join(t.folder, "cell"), t.session)
    return [pair for pair in tf.train.list_variables(path) if "OBJECT_CONFIG" not in pair[0]]
