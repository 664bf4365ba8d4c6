"""Every reader gives the right data or an error that names the file, whatever happened to it."""

import codecs
import gzip
import io
import os
import random
import re
import struct

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

import stillflow as tf
from stillflow.formats import bundles, checkpoints, coding, model_files, records, slices, tables, v1_checkpoints

VALUES = {
    "floats": np.arange(12, dtype=np.float32).reshape(3, 4),
    "words": np.array([b"", b"one", b"x" * 200], object),
    "cut": np.arange(8).reshape(4, 2),
}
ITEMS = [
    slices.Item("floats", VALUES["floats"], tf.float32),
    slices.Item("words", VALUES["words"], tf.string),
    slices.Item("cut", VALUES["cut"][:1], tf.int64, slices.parse_spec("4 2 0,1:-")),
    slices.Item("cut", VALUES["cut"][1:], tf.int64, slices.parse_spec("4 2 1,3:-")),
]
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"


def corruptions(content, count=150):
    choose = random.Random(0)
    for _ in range(count):
        at, noise = choose.randrange(len(content)), choose.randbytes(choose.randint(1, 9))
        yield choose.choice(
            [
                content[:at] + bytes([content[at] ^ 1 << choose.randrange(8)]) + content[at + 1 :],
                content[:at] + noise + content[at + len(noise) :],
                content[:at] + noise + content[at:],
                content[:at] + content[at + len(noise) :],
                content[:at],
            ]
        )


def read_all(prefix):
    with checkpoints.open_checkpoint(str(prefix)) as checkpoint:
        return {name: checkpoint.read(name).tolist() for name in checkpoint.tensors}


def write_checkpoint(folder, suffix):
    (bundles.write_bundle if suffix else v1_checkpoints.write_v1_checkpoint)(str(folder / "m"), ITEMS)
    return folder / f"m{suffix}"


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001", ""])
def test_corrupted_checkpoint(tmp_path, suffix):
    file, refused = write_checkpoint(tmp_path, suffix), 0
    expected = {name: value.tolist() for name, value in VALUES.items()}
    assert read_all(tmp_path / "m") == expected
    for content in corruptions(file.read_bytes()):
        file.write_bytes(content)
        try:
            assert read_all(tmp_path / "m") == expected
        except tf.errors.DataLossError as error:
            assert str(file) in error.message
            refused += 1
    assert refused > 100


def test_nonsense_under_a_valid_checksum(tmp_path):
    index = write_checkpoint(tmp_path, ".index")
    rows = dict(tables.Table(io.BytesIO(index.read_bytes())).items())
    for key, row in rows.items():
        for content in corruptions(row, 40):
            with index.open("wb") as file:
                tables.write_table(file, {**rows, key: content}.items())
            try:
                assert read_all(tmp_path / "m").keys() == VALUES.keys()
            except tf.errors.OpError as error:
                assert str(tmp_path / "m") in error.message


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001", ""])
@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (LFS_POINTER, "git lfs pull"), (None, "cut short")])
def test_checkpoint_error_gives_the_cause(tmp_path, suffix, content, cause):
    file = write_checkpoint(tmp_path, suffix)
    file.write_bytes(file.read_bytes()[:-9] if content is None else content)
    with pytest.raises(tf.errors.DataLossError, match=f"{re.escape(str(file))}: .*{cause}"):
        read_all(tmp_path / "m")


def test_missing_shard_is_named(tmp_path):
    write_checkpoint(tmp_path, ".data-00000-of-00001").unlink()
    assert len(tf.train.list_variables(tmp_path / "m")) == 3
    with pytest.raises(tf.errors.NotFoundError, match=r"m\.data-00000-of-00001 is missing"):
        read_all(tmp_path / "m")


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_corrupted_records(tmp_path, compression):
    file, written = tmp_path / "records", [b"first", b"", bytes(range(256))]
    with tf.io.TFRecordWriter(file, compression) as writer:
        for record in written:
            writer.write(record)
    whole = file.read_bytes()
    for content in corruptions(whole):
        file.write_bytes(content)
        read = []
        try:
            read.extend(tf.python_io.tf_record_iterator(file, compression))
            # A file cut between two records is a valid shorter one.
            assert read == written or whole.startswith(content)
        except tf.errors.DataLossError as error:
            assert str(file) in error.message
        assert read == written[: len(read)]


def test_record_that_claims_terabytes(tmp_path):
    length = (2**45).to_bytes(8, "little")
    (tmp_path / "r").write_bytes(length + struct.pack("<I", coding.masked_crc(length)) + b"short")
    with pytest.raises(tf.errors.DataLossError, match="cut short"):
        list(records.read_records(tmp_path / "r"))


def test_concatenated_gzip_records(tmp_path):
    (tmp_path / "r").write_bytes(b"".join(gzip.compress(records.frame(each)) for each in (b"a", b"b")))
    assert list(records.read_records(tmp_path / "r", "GZIP")) == [b"a", b"b"]
    with pytest.raises(tf.errors.DataLossError, match="compressed with gzip"):
        list(records.read_records(tmp_path / "r"))


@given(st.dictionaries(st.binary(max_size=6), st.binary(max_size=9).map(lambda value: value * 20_000), max_size=8))
def test_table_round_trip(rows):
    file = io.BytesIO()
    tables.write_table(file, sorted(rows.items()))
    table = tables.Table(file)
    assert list(table.items()) == sorted(rows.items())
    assert [table.get(key) for key in (*rows, b"not a key")] == [*rows.values(), None]


def test_snappy_blocks_and_shared_prefixes():
    cramjam = pytest.importorskip("cramjam", reason="cramjam does not load under Wine", exc_type=ImportError)

    def block(content, kind):
        return content + bytes([kind]) + struct.pack("<I", coding.masked_crc(content + bytes([kind])))

    restarts = struct.pack("<II", 0, 1)
    data = bytes(cramjam.snappy.compress_raw(b"\0\2\1ab1" + b"\1\1\x40c" + b"2" * 64 + restarts))
    index = b"\0\2\2ac" + bytes([0, len(data)]) + restarts
    footer = bytes([0, 0, len(data) + 5, len(index)]).ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
    table = tables.Table(io.BytesIO(block(data, 1) + block(index, 0) + footer))
    assert list(table.items()) == [(b"ab", b"1"), (b"ac", b"2" * 64)]


@pytest.fixture
def meta_graph():
    tf.constant([1.0, 2.0], name="c")
    return tf.train.export_meta_graph()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (LFS_POINTER, "Git LFS"), (b"<!DOCTYPE html><p>", "web page"), (b"graph_def {\n node", "line")],
)
def test_model_file_error_gives_the_cause(tmp_path, content, cause):
    file = tmp_path / "saved_model.pb"
    file.write_bytes(content)
    for read in (tf.train.import_meta_graph, model_files.read_model):
        with pytest.raises(OSError, match=f"{re.escape(str(file))}: .*{cause}"):
            read(file)
    with pytest.raises(OSError, match=re.escape(str(file))):
        tf.saved_model.load(tf.Session(), ["serve"], tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(LFS_POINTER, "Git LFS"), (b'node { name: "a" }', "text_format"), (b"\n\x7f\n\x01", "cut short")],
)
def test_parsing_by_hand_gives_the_cause(content, cause):
    with pytest.raises(DecodeError, match=cause):
        tf.GraphDef().ParseFromString(content)


def test_corrupted_meta_graph(tmp_path):
    w = tf.get_variable("w", [1, 1, 1, 1])
    tf.while_loop(lambda x: tf.reduce_sum(x) < 3, lambda x: tf.nn.conv2d(x, w, [1, 1, 1, 1], "SAME"), [w + 1])
    file, refused = tmp_path / "m.meta", 0
    for content in corruptions(tf.train.Saver().export_meta_graph().SerializeToString(), 300):
        file.write_bytes(content)
        with tf.Graph().as_default():
            try:
                tf.train.import_meta_graph(file)
            except (OSError, ValueError, KeyError) as error:
                assert str(file) in str(error)
                refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")]
)
def test_any_model_opens_whatever_its_name_and_encoding(tmp_path, meta_graph, encode):
    saved_model = model_files.protos.SavedModel(meta_graphs=[meta_graph])
    for message in (meta_graph.graph_def, meta_graph, saved_model):
        for content in (message.SerializeToString(), encode(str(message).replace("\n", "\r\n"))):
            (tmp_path / "Model.PB").write_bytes(content)
            model = model_files.read_model(tmp_path)
            assert (model.kind, model.meta_graphs[0].graph_def) == (message.DESCRIPTOR.name, meta_graph.graph_def)


def test_wrong_kind_of_model_file_is_explained(tmp_path, meta_graph):
    path = tf.train.write_graph(meta_graph.graph_def, tmp_path, "frozen.pb", as_text=False)
    with pytest.raises(OSError, match="it is a GraphDef"):
        tf.train.import_meta_graph(path)


def test_model_is_found_by_any_of_its_paths(tmp_path):
    with tf.Session() as sess:
        sess.run(tf.Variable(1).initializer)
        prefix = tf.train.Saver().save(sess, tmp_path / "m", 3)
    for path in (tmp_path, prefix, prefix + ".index", prefix + ".meta"):
        assert model_files.read_model(path)[1::2] == (prefix + ".meta", prefix)
    os.remove(prefix + ".meta")
    with pytest.raises(OSError, match="weights but no graph"):
        model_files.read_model(prefix)
