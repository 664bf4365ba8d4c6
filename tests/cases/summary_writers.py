import glob
import importlib
import os


def _events(tf, folder):
    (path,) = glob.glob(os.path.join(folder, "events.out.tfevents.*.v2"))
    return [
        [
            event.step,
            event.WhichOneof("what"),
            [(v.tag, v.WhichOneof("value"), v.simple_value) for v in event.summary.value],
        ]
        for event in tf.train.summary_iterator(path)
    ]


def every_second_step(tf, t):
    summary, step, x = tf.contrib.summary, tf.train.get_or_create_global_step(), t.feed([1.0, 2.0])
    writer = summary.create_file_writer(t.folder, name="writer")
    with writer.as_default(), summary.record_summaries_every_n_global_steps(2), tf.name_scope("outer"):
        summary.scalar("loss", x[0], family="group")
        summary.initialize(tf.get_default_graph(), t.session)
        flush = summary.flush()
    advance, written = tf.assign_add(step, 1), []
    for _ in range(3):
        written.append(t.run(summary.all_summary_ops()))
        t.run(advance)
    t.run(flush)
    return written, _events(tf, t.folder)


def kinds(tf, t):
    t.skip_names()  # two constants are made a little later than TensorFlow makes them
    summary, x = tf.contrib.summary, t.uniform(1, 2, 2, 1)
    unwritten = summary.scalar("no_writer", 1.0).type
    writer = summary.create_summary_file_writer(summary.eval_dir(t.folder, "a"), name="writer")
    with writer.as_default():
        with summary.always_record_summaries():
            ops = [summary.histogram("h", x, step=1), summary.image("i", x, step=2), summary.generic("g", x, step=3)]
            ops.append(summary.audio("a", x[0], 8000.0, 1, step=4))
            ops.append(summary.import_event(tf.Event(step=5, graph_def=b"").SerializeToString()))
        with summary.never_record_summaries():
            ops += [summary.scalar("never", 1.0, step=6), summary.should_record_summaries()]
    with summary.create_file_writer(None).as_default():
        ops.append(summary.scalar("nowhere", 1.0))
    results, close = [], writer.close()
    early = t.raises(lambda: t.run(ops[0]))
    for op in [summary.summary_writer_initializer_op(), *ops, close]:
        results.append(t.run(op))
    return unwritten, early, results, _events(tf, os.path.join(t.folder, "eval_a"))


def low_level_writer(tf, t):
    wrapped = importlib.import_module(tf.__name__ + ".python.pywrap_tensorflow")
    writer = wrapped.EventsWriter(tf.compat.as_bytes(os.path.join(t.folder, "events")))
    writer.InitWithSuffix(b".v2")
    writer.WriteEvent(tf.Event(step=3, summary=tf.Summary(value=[{"tag": "a", "simple_value": 2}])))
    writer.Flush()
    name = os.path.basename(writer.FileName())
    writer.Close()
    return _events(tf, t.folder), name[:20], t.raises(lambda: writer.WriteEvent("text"))
