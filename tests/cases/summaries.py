"""Summary ops and event files."""

import io
import os
import wave

import numpy as np


def _values(tf, t, summary):
    return tf.Summary.FromString(t.run(summary)).value


def scalars_and_merging(tf, t):
    nothing = tf.summary.merge_all()
    with tf.name_scope("train"):
        first = tf.summary.scalar("loss (mean):0", t.feed(0.5))
        tf.summary.scalar("count", t.feed(3), family="sizes")
        tf.summary.scalar("count", 2.0, collections=["other"])
    merged = [tf.summary.merge_all(), tf.summary.merge_all("other"), tf.summary.merge([first], name="one")]
    wrong = [tf.summary.merge([first, first]), tf.summary.scalar("vector", t.uniform(2))]
    values = [[[value.tag, value.simple_value] for value in _values(tf, t, each)] for each in merged]
    return nothing, values, [t.raises(lambda each=each: t.run(each)) for each in wrong]


def histograms(tf, t):
    data = [t.uniform(3, 4), t.feed([0, 0, 7, -1]), t.feed([1e30, 1e-20]), t.uniform(0)]
    found = [_values(tf, t, tf.summary.histogram("h", each))[0].histo for each in data]
    described = [[h.min, h.max, h.num, h.sum, h.sum_squares, list(h.bucket_limit), list(h.bucket)] for h in found]
    return described, t.raises(lambda: t.run(tf.summary.histogram("nan", t.feed([np.nan]))))


def images(tf, t):
    t.skip_names()
    spoiled = np.array([[[[0.5, 0.2, 0.1], [np.nan, 9.0, 0.0]]]], np.float32)
    batches = [t.uniform(3, 2, 2, 1), t.uniform(1, 1, 2, 4, low=0), t.feed(spoiled), t.feed(np.zeros((1, 1, 1, 1)))]
    batches.append(t.feed(np.arange(6, dtype=np.uint8).reshape(1, 2, 1, 3)))
    return [
        [value.tag, value.image.height, value.image.colorspace, tf.image.decode_png(value.image.encoded_image_string)]
        for index, batch in enumerate(batches)
        for value in _values(tf, t, tf.summary.image("i", batch, max_outputs=1 if index else 2))
    ], t.raises(lambda: t.run(tf.summary.image("flat", t.uniform(2, 2))))


def sounds(tf, t):
    described = []
    for batch in (t.uniform(2, 3, low=-1.5, high=1.5), t.uniform(1, 2, 2)):
        for value in _values(tf, t, tf.summary.audio("a", batch, 8000)):
            with wave.open(io.BytesIO(value.audio.encoded_audio_string)) as sound:
                samples = np.frombuffer(sound.readframes(9), np.int16)
            described.append([value.tag, value.audio.content_type, value.audio.length_frames, samples])
            described.append([sound.getframerate(), sound.getnchannels()])
    return described


def texts_and_tensors(tf, t):
    made = [
        tf.summary.text("note", t.feed("hello")),
        tf.summary.tensor_summary("x", t.uniform(2), "why", display_name="X"),
    ]
    values = [_values(tf, t, each)[0] for each in made]
    described = [[value.tag, str(value.metadata), tf.make_ndarray(value.tensor)] for value in values]
    node = tf.NodeDef(op="TensorSummary", attr={"description": tf.AttrValue(s=b'{"typeHint": "scalar"}')})
    return described, tf.summary.get_summary_description(node).type_hint


def event_files(tf, t):
    note, folder = tf.summary.text("note", t.feed("hello")), os.path.join(t.folder, "new", "run")
    with tf.summary.FileWriter(folder, tf.get_default_graph(), filename_suffix=".mine") as writer:
        for step in (1, np.int64(2)):
            writer.add_summary(t.run(note), step)
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="by hand", simple_value=1.5)]))
        writer.add_run_metadata(tf.RunMetadata(), "run", 3)
        writer.add_session_log(tf.SessionLog(status=tf.SessionLog.STOP), 4)
        writer.add_graph(tf.get_default_graph().as_graph_def())
        writer.add_event(tf.Event(step=9))
        writer.flush()
        mistakes = [
            t.raises(lambda: writer.add_run_metadata(tf.RunMetadata(), "run")),
            t.raises(lambda: writer.add_graph(1)),
        ]
    (name,) = os.listdir(writer.get_logdir())
    events = [
        [
            event.step,
            event.WhichOneof("what"),
            event.file_version,
            [v.HasField("metadata") for v in event.summary.value],
        ]
        for event in tf.train.summary_iterator(os.path.join(folder, name))
    ]
    return name.startswith("events.out.tfevents."), name.endswith(".mine"), events, mistakes
