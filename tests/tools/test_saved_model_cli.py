import numpy as np
import pytest

import stillflow as tf
from stillflow.cli import saved_model


@pytest.fixture
def command(tmp_path, capsys):
    x, records = tf.placeholder(tf.float32, [None], "x"), tf.placeholder(tf.string, name="records")
    ages = tf.parse_example(records, {"age": tf.FixedLenFeature([], tf.int64)})["age"]
    outputs = {"../twice": tf.multiply(x, 2, "twice"), "ages": ages}
    tf.saved_model.simple_save(tf.Session(), str(tmp_path / "model"), {"x": x, "records": records}, outputs)

    def run(name, *words):
        options = saved_model.create_parser().parse_args([name, "--dir", str(tmp_path / "model"), *map(str, words)])
        return saved_model.execute(options), capsys.readouterr().out

    return run


CHOSEN = "--tag_set", "serve", "--signature_def", "serving_default"
EXAMPLES = "--input_examples", 'records=[{"age": [22], "name": ["a"]}]'


def test_showing_and_scanning(command):
    assert command("show")[1].endswith("tag-sets:\nserve\n")
    assert 'key: "serving_default"' in command("show", *CHOSEN[:2])[1]
    assert "inputs['x'] tensor_info:\n      dtype: DT_FLOAT\n      shape: (-1)\n" in command("show", *CHOSEN)[1]
    assert "does not contain" in command("scan")[1]


def test_running_saves_only_inside_the_folder(command, tmp_path):
    np.savez(tmp_path / "in.npz", a=[1.0], b=[4.0])
    words = "run", *CHOSEN, *EXAMPLES, "--inputs", f"x={tmp_path}/in.npz[b];", "--outdir", tmp_path / "out"
    assert "Result for output key ages:\n[22]" in command(*words)[1]
    assert np.load(tmp_path / "out" / ".._twice.npy").tolist() == [8]
    assert "--overwrite" in command(*words)[0]
    assert "[0. 2.]" in command(*words, "--overwrite", "--input_exprs", "x=np.arange(2)")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--input_exprs", "y=1"), "no input 'y'"),
        (("--inputs", "x"), "KEY=VALUE"),
        (("--input_exprs", "x=[1"), "expression"),
    ],
)
def test_mistakes_are_named(command, words, cause):
    assert cause in command("run", *CHOSEN, *EXAMPLES, *words)[0]
