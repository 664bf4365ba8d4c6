"""`stillflow check` follows imports, and what it says agrees with `stillflow run`."""

import argparse
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from stillflow.cli import check

LACKED = "tf.contrib.layers.bow_encoder is in TensorFlow 1.15, but Stillflow does not have it."
LIBRARY = {
    "site/oldlib/__init__.py": "from . import layers\nfrom .backend import *\nopen('ran', 'w').close()",
    "site/oldlib/backend.py": """
        import os
        if os.environ.get("BACKEND"):
            from .other import *
        else:
            from .flow import *
    """,
    "site/oldlib/other.py": "import another_backend\ndef encode(x): pass\ndef zeros(x): pass",
    "site/oldlib/flow.py": """
        import tensorflow as tf
        from tensorflow.contrib import layers as contrib_layers
        def encode(x):
            return contrib_layers.bow_encoder(x)
        def zeros(x, on_tpu=False):
            if on_tpu:
                tf.contrib.tpu.rewrite(x)
            return tf.zeros(x)
    """,
    "site/oldlib/layers.py": """
        import tensorflow as tf
        from tensorflow.python.eager import tape
        try:
            import optional_speedup
        except ImportError:
            optional_speedup = None
        class Base:
            def summary(self): return 1
            def embed(self): return tf.contrib.layers.bow_encoder(1)
            def maybe(self, wanted):
                if wanted:
                    tf.contrib.layers.bow_encoder(1)
        class Dense(Base): pass
        class Served(tf.train.Server): pass
    """,
    "site/oldlib/broken.py": "import tensorflow as tf\nJOIN = tf.concat_v2",
    "site/oldlib/needy.py": "import sonnet_of_nowhere",
    "site/oldlib/dated.py": "from numpy import never_there",
    "site/oldlib/coroutine.py": "def copy(async=True): pass",
    "site/oldlib-1.0.dist-info/METADATA": "Name: oldlib\nVersion: 1.0\n",
}


@pytest.fixture
def checked(tmp_path, monkeypatch, capsys):
    """Checks `project/main.py`, with `site` installed. Gives the exit status and the lines."""
    monkeypatch.syspath_prepend(tmp_path / "site")

    def run(source, files=LIBRARY, path="main.py"):
        for name, content in {"project/main.py": source, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(content))
        monkeypatch.syspath_prepend(tmp_path / "site")
        monkeypatch.chdir(tmp_path / "project")
        status = check.execute(argparse.Namespace(paths=[Path(path)]))
        assert not list(tmp_path.rglob("ran"))
        return status, capsys.readouterr().out.replace(os.sep, "/").splitlines()

    return run


def runs(tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
    command = [sys.executable, "-m", "stillflow", "run", "main.py"]
    return subprocess.run(command, env=environment, capture_output=True, timeout=120).returncode == 0


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import oldlib\noldlib.encode(1)", f"main.py:2: oldlib/flow.py:5: {LACKED}"),
        ("from oldlib import contrib_layers as c\nc.bow_encoder(1)", f"main.py:2: {LACKED}"),
        ("from oldlib.layers import Dense\nDense().embed()", f"main.py:2: oldlib/layers.py:10: {LACKED}"),
        ("from oldlib.layers import Served\nServed()", "main.py:2: oldlib/layers.py:15: tf.train.Server is not"),
        ("import oldlib.broken", "main.py:1: oldlib/broken.py:2: Neither TensorFlow 1.15 nor Stillflow has"),
        ("from oldlib import needy", "main.py:1: oldlib/needy.py:1: sonnet_of_nowhere is not installed."),
        ("import oldlib.dated", "main.py:1: oldlib/dated.py:1: numpy "),
        ("import oldlib.coroutine", "main.py:1: oldlib/coroutine.py:1: Not valid Python"),
        ("from oldlib.layers import Merge", "main.py:1: oldlib.layers has no Merge."),
        ("import oldlib.engine", "main.py:1: There is no module oldlib.engine."),
        ("import tensorflow.keras.no.such.module", "main.py:1: Neither TensorFlow 1.15 nor Stillflow has tf.keras.no"),
    ],
)
def test_what_stops_a_program_is_a_problem(checked, tmp_path, source, problem):
    status, (line, summary) = checked(source)
    assert (status, line[: len(problem)], summary[:10]) == (1, problem, "1 problem ")
    assert not runs(tmp_path)


def test_what_a_program_never_reaches_is_none(checked, tmp_path):
    source = """
        import collections, oldlib, numpy as np, horovod.tensorflow as hvd
        oldlib.zeros([1]), oldlib.layers.Dense().summary(), hvd.init
        np.float(1), np.lib.pad, collections.Iterable, np.array([1], copy=False)
    """
    assert checked(source) == (0, ["Nothing is missing in 1 file and what it uses of oldlib."])
    assert runs(tmp_path)


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("import oldlib\noldlib.layers.Dense().maybe(False)", f"oldlib/layers.py:13: {LACKED}"),
        ("import sys\nif sys.argv[1:]: import seaborn_of_nowhere", "seaborn_of_nowhere is not installed."),
        ("import sys, tensorflow as tf\nif sys.argv[1:]: tf.train.Server(1)", "tf.train.Server is not supported"),
        ("import os\nfrom tensorflow.contrib.layers import flatten, bow_encoder", LACKED),
        ("import importlib\nimportlib.import_module('o' + 's')", "This loads code that is chosen at run time"),
        ("import tensorflow as tf\ngetattr(tf.nn, 'relu'.lower())", "This takes a library's name that is computed"),
    ],
)
def test_what_reading_cannot_settle_is_a_note(checked, source, note):
    status, (line, summary) = checked(source)
    assert (status, line.startswith(f"main.py:2: note: {note}")) == (0, True)
    assert summary.startswith("No sure problem")


def test_python_and_numpy_are_asked_what_they_have(checked):
    source = """\
        import numpy as np, sys, tensorflow as tf
        from numpy.lib import financial
        np.pv(1), sys.maxint
        tf.GraphKeys.NO_SUCH_KEY, tf.GraphKeys.UPDATE_OPS
        tf.concat(concat_dim=1, values=[]), tf.reduce_sum(1, keep_dims=True, reduction_indices=0)
        np.fv = np.sum; np.fv(1)
        if sys.platform == "win32": import winreg, posix
    """
    _, lines = checked(source, {})
    expected = ["numpy.lib.financial", "no sys.maxint", "numpy.pv, and", "tf.GraphKeys.NO_SUCH_KEY", "`concat_dim`"]
    assert [words in line for words, line in zip(expected, lines[:-1], strict=True)] == [True] * 5


def test_the_project_is_never_imported_in_place_of_a_library(checked, tmp_path, monkeypatch):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    files = {f"project/{name}.py": trap for name in ("sitecustomize", "difflib", "six")}
    (tmp_path / "project").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "project")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "project"))
    assert checked("import doctest, six, this, unittest.__main__", files)[0] == 0


def test_the_project_s_own_modules_are_followed(checked):
    files = {
        "project/nets/__init__.py": "from .common import *\nfrom . import unused",
        "project/nets/common.py": "from tensorflow import contrib\nL = contrib.layers\nfrom nets import *",
        "project/nets/unused.py": "from .common import L\ndef never():\n  L.bow_encoder(1)",
        "project/lib/deep.py": "from nets import L as layers\ndef build():\n  layers.bow_encoder(1)",
        "project/other.py": "print 'not imported'",
    }
    source = (
        "import os, sys\nsys.path.append(os.path.join(os.path.dirname(__file__), 'lib'))\nimport deep\ndeep.build()"
    )
    lines = [f"nets/unused.py:3: note: {LACKED}", f"lib/deep.py:3: {LACKED}", "1 problem in 5 files."]
    assert checked(source, files) == (1, lines)


def test_a_module_named_as_its_package_does_not_hide_it(checked):
    files = {f"project/dnc/{name}.py": "from dnc import util" for name in ("dnc", "util")}
    assert checked("", files | {"project/dnc/__init__.py": ""}, ".") == (0, ["Nothing is missing in 4 files."])


def test_modules_that_import_from_each_other_in_a_circle(checked):
    files = {"project/a.py": "from b import x\nx = x.y", "project/b.py": "from a import x"}
    assert checked("from a import x\nx.z", files)[0] == 0


def test_a_known_version_is_named(checked):
    _, (line, _) = checked("import graph_nets", {})
    assert line.startswith("main.py:1: graph_nets is not installed. Version 1.0.5 is known to work: `pip install")
    assert "--no-deps graph-nets==1.0.5 dm-sonnet==1.36 tensorflow-probability==0.8.0`" in line
    files = {"site/sonnet/__init__.py": "", "site/dm_sonnet-2.0.dist-info/METADATA": "Name: dm-sonnet\nVersion: 2.0\n"}
    _, (line, _) = checked("from sonnet import AbstractModule", files)
    assert line.startswith("main.py:1: sonnet has no AbstractModule. This is dm-sonnet 2.0. Version 1.36 is known")


def test_a_try_that_gives_up_is_no_other_way(checked):
    assert checked("try: import nowhere\nexcept ImportError: raise SystemExit('install it')", {})[0] == 1
    assert checked("try: import nowhere\nexcept KeyboardInterrupt: pass", {})[0] == 1
    assert checked("try: import nowhere\nexcept ImportError: pass", {})[0] == 0


def test_a_folder_of_examples_does_not_pass_for_their_library(checked):
    files = {"project/mxnet/a.py": "import mxnet as mx\nfrom mxnet.gluon import nn\nmx.sym", "project/lib/b.py": ""}
    _, lines = checked("import lib.b\nlib.b", files | {"project/lib/c.py": "from lib import b"}, ".")
    assert lines[:-1] == [
        "mxnet/a.py:1: mxnet is not installed.",
        "mxnet/a.py:2: mxnet is not installed, and the folder of that name has no gluon.",
    ]


def test_a_module_that_is_elsewhere_in_the_project_is_a_note(checked):
    files = {"project/__init__.py": "", "project/src/project.py": "def load(): pass", "project/src/lfw.py": ""}
    status, lines = checked("import project, lfw\nproject.load()", files, ".")
    assert (status, lines[:-1]) == (0, ["main.py:1: note: lfw is found only with the folder src on PYTHONPATH."])


def test_what_is_left_out_stops_a_program_only_if_it_is_sure_to_run(checked):
    source = "import sys, tensorflow as tf\ndef serve(): tf.train.Server(1)\ndef main(_):\n  {}serve()\ntf.app.run()"
    assert [checked(source.format(condition), {})[0] for condition in ("", "if sys.argv[1:]: ")] == [1, 0]
