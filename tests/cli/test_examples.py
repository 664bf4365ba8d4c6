"""`inspect` and `predict` on a model that takes serialized Examples."""

import json
import sys
from unittest import mock

import numpy as np
import pytest

import stillflow as tf
from stillflow.cli import main as command_line

EXPECTED = {"age": [[31.5], [2.0]], "pair": [[1, 2], [7, 7]], "tags": [[b"a, b", b""], [b"", b""]]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "model"
    with tf.Graph().as_default(), tf.Session() as session:
        examples = tf.placeholder(tf.string, [None], "examples")
        spec = {
            "age": tf.FixedLenFeature([1], tf.float32),
            "pair": tf.FixedLenFeature([2], tf.int64, [7, 7]),
            "tags": tf.VarLenFeature(tf.string),
        }
        parsed = tf.parse_example(tf.identity(examples), spec)
        tags = parsed["tags"]
        parsed["tags"] = tf.sparse_to_dense(tags.indices, [tags.dense_shape[0], 2], tags.values, "")
        tf.saved_model.simple_save(session, folder, {"inputs": examples}, parsed)
    return str(folder)


def main(arguments):
    with mock.patch.object(sys, "argv", ["stillflow", *arguments]), pytest.raises(SystemExit) as end:
        command_line.main()
    return end.value.code


def predict(model, path, text):
    path.write_bytes(text.encode())
    output = path.with_name("out.npz")
    status = main(["predict", model, "--feed", str(path), "-o", str(output)])
    return status or {key: value.tolist() for key, value in np.load(output).items()}


def test_inspect_lists_the_features(model, capsys):
    main(["inspect", model, "--json"])
    assert json.loads(capsys.readouterr().out)["example_features"] == {
        "examples:0": [
            {"name": "age", "dtype": "float32", "shape": [1], "required": True},
            {"name": "pair", "dtype": "int64", "shape": [2], "required": False},
            {"name": "tags", "dtype": "string", "shape": [None], "required": False},
        ]
    }
    main(["inspect", model])
    assert "Features of the serialized Examples in examples:0\n  age " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.csv", 'age,pair,tags\n31.5,1 2,"a, b"\n2,,\n'),
        ("excel.CSV", "\ufeffPeople\r\n\r\nTags;label;Age ;pair\r\na, b;x;31,5;[1, 2]\r\n;y;2;\r\n;;;\r\n"),
        ("repeated.tsv", '\tpair\tpair\tage\ttags\n0\t1.0\t2\t31.5\t"[""a, b""]"\n1\t\t\t2\t\n'),
        ("spaced.csv", 'tags, age, pair\n"a, b", 31.5, 1 2\n, 2, 7 7\n'),
        ("lines.jsonl", '{"age": 31.5, "pair": [1, 2], "tags": "a, b"}\r\n\r\n{"age": [2], "tags": null}'),
        ("list.json", '[{"age": 31.5, "pair": [1, 2], "tags": ["a, b"]},\n {"age": 2}]'),
    ],
)
def test_rows_become_examples(model, tmp_path, name, text):
    assert predict(model, tmp_path / name, text) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,2\n3,4\n", "no row names the model's features, which are age, pair, tags"),
        ("a.csv", "age,pair\n1,1 2\n,1 2\n", "line 3, feature age: it needs 1 value, and has none"),
        ("a.csv", "age,pair\n1,1.5 2\n", "line 2, feature pair: 1.5 is no int64 value"),
        ("a.csv", "age,tags\nold,a\n", "line 2: 'old' is not a number"),
        ("a.csv", "age,tags\n1,a,b\n", "line 2 has 3 cells, but the heading has 2"),
        ("a.csv", "age\n", "it has no rows"),
        ("a.jsonl", '{"age": 1}\n{"age": }\n', "line 2 is not JSON"),
        ("a.jsonl", '{"age": "1"}\n', "line 1, feature age: '1' is no float32 value"),
    ],
)
def test_bad_rows_are_named(model, tmp_path, name, text, message):
    assert message in predict(model, tmp_path / name, text)


def test_unused_and_absent_columns_are_noted(model, tmp_path, capsys):
    predict(model, tmp_path / "a.csv", "age,tag\n1,a\n")
    notes = capsys.readouterr().err
    assert "no use for tag in" in notes and "has no pair, tags;" in notes
