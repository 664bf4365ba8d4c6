import io
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf
from stillflow.api.saving.saver_builders import BaseSaverBuilder
from stillflow.formats import bundles, checkpoints, protos, slices, tables


def save(prefix, step=None, **values):
    with tf.Graph().as_default(), tf.Session() as sess:
        for name, value in values.items():
            sess.run(tf.Variable(value, name=name).initializer)
        return tf.train.Saver().save(sess, prefix, step)


def latest_value(folder):
    return tf.train.load_variable(tf.train.latest_checkpoint(folder), "v")


@pytest.mark.parametrize("builder", [None, BaseSaverBuilder()])
@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        ({"zeta": 1.0}, tf.errors.NotFoundError, "Key zetas not found .* nearest keys are: zeta"),
        ({"zetas": [1.0, 2.0]}, tf.errors.InvalidArgumentError, r"zetas do not match: it is \[2\] .* but \[\]"),
        ({"zetas": 1}, tf.errors.InvalidArgumentError, "zetas is int32 .* but float32"),
        ({"zetas": 1.0}, tf.errors.DataLossError, "zetas are corrupted"),
    ],
)
def test_failed_restore_changes_nothing(tmp_path, builder, last, error, message):
    path = save(tmp_path / "m", alpha=1.0, **last)
    if error is tf.errors.DataLossError:
        data = tmp_path / "m.data-00000-of-00001"
        data.write_bytes(data.read_bytes()[:-1] + b"\0")
    variables = [tf.Variable(5.0, name=name) for name in ("alpha", "zetas")]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        with pytest.raises(error, match=message):
            tf.train.Saver(builder=builder).restore(sess, path)
        assert sess.run(variables) == [5, 5]


@pytest.mark.parametrize("prefix", ["m", "./m", "runs/", "runs/m.ckpt", "[a]/m" if os.name == "nt" else "[a]*/m"])
def test_relative_prefixes(tmp_path, monkeypatch, prefix):
    monkeypatch.chdir(tmp_path)
    assert save(prefix, v=6) == prefix
    assert latest_value(os.path.dirname(prefix) or ".") == 6
    assert tf.train.import_meta_graph(prefix + ".meta") is not None


def test_another_spelling_does_not_displace_the_new_checkpoint(tmp_path):
    with tf.Session() as sess:
        sess.run(tf.Variable(3, name="v").initializer)
        saver = tf.train.Saver(max_to_keep=1)
        for prefix in (f"{tmp_path}/m", f"{tmp_path}/./m"):
            saver.save(sess, prefix)
    assert latest_value(tmp_path) == 3


@pytest.mark.parametrize(("name", "number"), [("float8_e4m3fn", 25), ("type_77", 77)])
def test_an_entry_of_a_later_type_leaves_the_others_readable(tmp_path, name, number):
    index = Path(save(tmp_path / "m", later=np.zeros(2, np.uint8), v=8) + ".index")
    rows = dict(tables.Table(io.BytesIO(index.read_bytes())).items())
    entry = protos.BundleEntryProto.FromString(rows[b"later"])
    entry.dtype = number
    with index.open("wb") as file:
        tables.write_table(file, {**rows, b"later": entry.SerializeToString()}.items())
    reader = tf.train.load_checkpoint(tmp_path / "m")
    assert (reader.get_tensor("v"), reader.get_variable_to_shape_map()) == (8, {"later": [2], "v": []})
    with pytest.raises(tf.errors.UnimplementedError, match=f"later .* is a {name}"):
        reader.get_tensor("later")


def test_object_based_checkpoint_restores_by_name(tmp_path):
    key = "net/w/.ATTRIBUTES/VARIABLE_VALUE"
    objects = protos.TrackableObjectGraph(nodes=[{"attributes": [{"full_name": "w", "checkpoint_key": key}]}])
    listing = slices.Item("_CHECKPOINTABLE_OBJECT_GRAPH", np.array(objects.SerializeToString(), object), tf.string)
    bundles.write_bundle(str(tmp_path / "m"), [listing, slices.Item(key, np.array(8, np.int32), tf.int32)])
    w = tf.Variable(0, name="w")
    with tf.Session() as sess:
        tf.train.Saver().restore(sess, tmp_path / "m")
        assert sess.run(w) == 8


@given(st.integers(1, 99), st.integers(1, 4), st.integers(0, 99), st.integers(0, 4))
def test_any_slice_of_a_tensor_cut_otherwise(tmp_path_factory, row, column, top, left):
    value, prefix = np.arange(500).reshape(100, 5), str(tmp_path_factory.getbasetemp() / "cut")
    parts = [(r, c) for r in ((0, row), (row, 100 - row)) for c in ((0, column), (column, 5 - column))]
    pieces = [value[r[0] : sum(r), c[0] : sum(c)] for r, c in parts]
    bundles.write_bundle(
        prefix, [slices.Item("v", piece, tf.int64, slices.Spec((100, 5), part)) for piece, part in zip(pieces, parts)]
    )
    with checkpoints.open_checkpoint(prefix) as checkpoint:
        assert checkpoint.read("v", ((top, 100 - top), (left, 5 - left))).tolist() == value[top:, left:].tolist()


def test_large_weights_are_not_copied(tmp_path, engine):
    size = 2**24
    variables = [tf.Variable(tf.fill([size // 8], 1.0)), tf.Variable(tf.fill([size // 8], 1.0), use_resource=True)]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        saver = tf.train.Saver()
        saver.restore(sess, saver.save(sess, tmp_path / "m"))
        tracemalloc.start()
        path = saver.save(sess, tmp_path / "m")
        saving = tracemalloc.get_traced_memory()[1]
        saver.restore(sess, path)
        restoring = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert [each.sum() for each in sess.run(variables)] == [size // 8] * 2
    assert saving < 0.2 * size and restoring < 1.2 * size
