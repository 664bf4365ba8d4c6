import argparse
import json
from pathlib import Path

import pytest

from stillflow.cli import check

LACKED = "tf.contrib.layers.bow_encoder is in TensorFlow 1.15, but Stillflow does not have it."


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Checks a folder of the given files. Gives the exit status and the lines before the summary."""
    monkeypatch.chdir(tmp_path)

    def checked(files, path="."):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = check.execute(argparse.Namespace(paths=[Path(path)]))
        return status, capsys.readouterr().out.splitlines()[:-1]

    return checked


@pytest.mark.parametrize(
    "source",
    [
        "import tensorflow as tf\ntf.contrib.layers.bow_encoder(1).x",
        "import tensorflow.compat.v1 as one\none.contrib.layers.bow_encoder",
        "import tensorflow.contrib.layers\ntensorflow.contrib.layers.bow_encoder",
        "import stillflow as sf\nsf.install(); sf.contrib.layers.bow_encoder",
        "from tensorflow.contrib import layers as L\nf'{L.bow_encoder}'",
        "import tensorflow as tf\ngetattr(tf.contrib.layers, 'bow_encoder')",
        "from tensorflow.contrib.layers import *\nbow_encoder(flatten(1))",
        "from mine import *\ntf.contrib.layers.bow_encoder",
        "def f():\n  return L.bow_encoder\nimport tensorflow\nL = tensorflow.contrib.layers",
        "try:\n  tf.contrib.layers.bow_encoder\nexcept ValueError: pass",
    ],
)
def test_a_lacked_name_is_found_however_it_is_reached(run, source):
    assert run({"a.py": source, "mine.py": ""}) == (1, [f"a.py:2: {LACKED}"])


@pytest.mark.parametrize(
    "source",
    [
        "import tensorflow as tf\ntf.layers.dense(tf.zeros([1, 1]), 1).shape.nothing; tf.__version__  # tf.pack",
        "from tensorflow.contrib import layers\ndef f(layers):\n  layers.append('tf.pack')",
        "from tensorflow.contrib import layers\nlayers = []\nlayers.append(1)",
        "import transformations as tf\ntf.quaternion",
        "from .tensorflow import mine\nmine.thing",
        "try:\n  join = tf.concat_v2\nexcept AttributeError:\n  join = tf.concat",
        "if hasattr(tf, 'pack'):\n  tf.pack([])",
        "tf.pack = tf.stack\ntf.pack([]); tf.mine = []; tf.mine.append(1)",
        "from tensorflow.python.distribute import values",
        "from six.moves import xrange\nxrange(1)\nif six.PY2:\n  unicode",
        "open('ran', 'w'); x = " + " + ".join(["1"] * 900),
    ],
)
def test_sound_code_passes_without_running(run, source):
    assert run({"a.py": source, "transformations.py": "quaternion = 1", "tensorflow.py": "mine = 1"}) == (0, [])
    assert not Path("ran").exists()


def test_left_out_areas_and_older_names_are_told_apart(run):
    _, lines = run({"a.py": "tf.train.Server(1)\ntf.pack([])"})
    assert lines[0] == "a.py:1: tf.train.Server is not supported: Stillflow leaves out parameter servers."
    assert lines[1].startswith("a.py:2: Neither TensorFlow 1.15 nor Stillflow has tf.pack.")


@pytest.mark.parametrize(
    "line",
    [
        "print 'a'",
        "print >>f, 1\nprint x",
        "raise E, 'a'",
        "a <> b",
        "a = 0777",
        "a = 1L",
        "xrange(1)",
        "import cPickle",
    ],
)
def test_python_2_is_named(run, line):
    status, (problem,) = run({"a.py": f"import os\n{line}\n"})
    assert status == 1
    assert ": Python 2" in problem


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfimport tensorflow as tf\r\ntf.contrib.layers.bow_encoder\r\n",
        b"# -*- coding: latin-1 -*-\ntf.contrib.layers.bow_encoder('\xe9')",
        b"'\\d'\rtf.contrib.layers.bow_encoder",
    ],
)
def test_files_are_decoded_as_python_does(run, content):
    assert run({"A.PY": content}) == (1, [f"A.PY:2: {LACKED}"])


def test_notebooks(run):
    sources = ["%matplotlib inline\n!pip install \\\n a\nimport tensorflow.contrib as c\nc.layers?", "%%bash\nls -l /"]
    sources += [["%%time\n", "for _ in []:\n", "  files = !ls\n", "c.layers.bow_encoder"], "print 'a'"]
    cells = [{"cell_type": "markdown", "source": "tf.pack"}, *({"cell_type": "code", "source": s} for s in sources)]
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["tf.contrib.layers.bow_encoder"]}]}]}
    status, lines = run({"new.ipynb": "\ufeff" + json.dumps({"cells": cells}), "old.ipynb": json.dumps(old)})
    assert (status, lines[0], lines[2:]) == (1, f"new.ipynb:cell 4:4: {LACKED}", [f"old.ipynb:cell 1:1: {LACKED}"])
    assert lines[1].startswith("new.ipynb:cell 5:1: Python 2")


def test_a_bad_file_is_reported_and_the_rest_still_checked(run):
    files = {
        "a.ipynb": "[",
        "b.py": "def (",
        "c.py": "x = 1".encode("utf-16"),
        "d.py": "(" * 5000,
        "e\x1b.py": "tf.pack",
    }
    status, lines = run(files)
    assert status == 1
    assert [line.partition(":")[0] for line in lines] == ["a.ipynb", "b.py", "c.py", "d.py", "e\\x1b.py"]
    assert not any("Python 2" in line for line in lines)


def test_environments_and_hidden_folders_are_skipped(run):
    assert run({"env/pyvenv.cfg": "", "env/a.py": "tf.pack", ".git/a.py": "tf.pack", "src/a.py": ""}) == (0, [])


@pytest.mark.parametrize("path", ["absent", "."])
def test_nothing_to_check_is_an_error(run, path):
    assert run({}, path) == (2, [])
