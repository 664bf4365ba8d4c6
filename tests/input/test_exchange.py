"""Input pipelines survive export and import."""

import stillflow as tf


def test_an_imported_pipeline_gives_the_same_batches():
    with tf.Graph().as_default():
        table = tf.contrib.lookup.index_table_from_tensor(["a", "b"])
        lines = tf.data.Dataset.from_tensor_slices(["b a", "c"])
        ids = lines.map(lambda line: table.lookup(tf.string_split([line]).values)).padded_batch(2, [None])
        iterator = ids.make_initializable_iterator()
        pairs = tf.data.Dataset.range(3).flat_map(tf.data.Dataset.range).batch(3)
        queued = tf.train.batch([tf.train.range_input_producer(2, shuffle=False).dequeue()], 3)
        names = [each.name for each in (iterator.get_next(), pairs.make_one_shot_iterator().get_next(), queued)]
        exported = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(exported)
        session.run([tf.tables_initializer(), iterator.initializer.name])
        tf.train.start_queue_runners()
        assert [each.tolist() for each in session.run(names)] == [[[1, 0], [-1, 0]], [0, 0, 1], [0, 1, 0]]
