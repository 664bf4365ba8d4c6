"""Text files as editors and spreadsheets save them."""

import codecs
import csv
import gzip
import io
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillflow as tf
from stillflow.formats import text_files

CLEAN = b"1,a\n2,b\n"
SAVED = [CLEAN, codecs.BOM_UTF8 + CLEAN, CLEAN.replace(b"\n", b"\r\n"), CLEAN.replace(b"\n", b"\r"), CLEAN[:-1]]


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content)
        return str(tmp_path / "file")

    return save


def everything(dataset):
    return tf.data.experimental.get_single_element(dataset.batch(99))


@pytest.mark.parametrize("content", SAVED)
def test_lines(session, saved, content):
    path, names = saved(content), tf.FIFOQueue(1, tf.string)
    session.run(names.enqueue(path))
    both = [tf.TextLineReader().read_up_to(names, 9).values, everything(tf.data.TextLineDataset(path))]
    assert [each.tolist() for each in session.run(both)] == [[b"1,a", b"2,b"]] * 2


@pytest.mark.parametrize("content", [*SAVED, CLEAN + b"\r\n\n"])
def test_vocabulary(session, saved, content):
    table = tf.contrib.lookup.index_table_from_file(saved(content))
    session.run(tf.tables_initializer())
    assert session.run(table.lookup(tf.constant(["1,a", "2,b", ""]))).tolist() == [0, 1, -1]


@pytest.mark.parametrize("content", [*SAVED, b'\n"1","a"\n\n2,b\n\n'])
def test_csv(session, saved, content):
    columns = everything(tf.data.experimental.CsvDataset(saved(content), [tf.int32, tf.string]))
    assert [each.tolist() for each in session.run(columns)] == [[1, 2], [b"a", b"b"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (CLEAN.replace(b",", b";"), "line 1.*field_delim"),
        (b"n,s\n" + CLEAN, "line 1.*not a valid int32: 'n'"),
        (CLEAN + b'3,"open\n', "line 3.*stray quote"),
    ],
)
def test_unreadable_csv_names_its_cause(session, saved, content, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        session.run(everything(tf.data.experimental.CsvDataset(saved(content), [tf.int32, tf.string])))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text('a ,"\né', max_size=4), min_size=2, max_size=3), max_size=3))
def test_csv_written_by_python_reads_back(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    records = text_files.csv_records(io.BytesIO(text.getvalue().encode()), b",", True)
    assert [[field.decode() for field in text_files.csv_fields(each, b",", True)] for _, each in records] == rows


def test_only_a_whole_cache_is_kept(session, tmp_path):
    def cached(count):
        return tf.data.Dataset.range(count).cache(str(tmp_path / "cache"))

    assert session.run(everything(cached(5).take(2))).tolist() == [0, 1]
    assert os.listdir(tmp_path) == []
    assert [session.run(everything(cached(count))).tolist() for count in (3, 1)] == [[0, 1, 2]] * 2


def test_mnist_is_never_downloaded_and_a_cut_file_is_named(tmp_path):
    read = tf.contrib.learn.datasets.mnist.read_data_sets
    with pytest.raises(tf.errors.NotFoundError, match=r"train-images-idx3-ubyte\.gz is not in"):
        read(tmp_path)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(99))[:-9])
    with pytest.raises(ValueError, match=r"ubyte\.gz is cut short"):
        read(tmp_path)
