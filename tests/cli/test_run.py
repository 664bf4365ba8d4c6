"""The three ways in, each in a process of its own."""

import multiprocessing
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    def run(source, *words):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        return subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


RUN = "-m", "stillflow", "run"


@pytest.mark.parametrize("way", [["program.py"], ["-m", "program"]])
def test_a_program_gets_its_arguments_and_gives_its_status(python, way):
    source = """
        import sys, tensorflow as tf, tensorflow.compat.v1 as v1
        from tensorflow.python.framework import ops
        print(__name__, sys.argv[1:], tf.__version__, v1.Graph is ops.Graph)
        sys.exit(3)
    """
    result = python(source, *RUN, *way, "-m", "--no-old-names", "--", "-h")
    assert (result.stdout, result.stderr) == ("__main__ ['-m', '--no-old-names', '--', '-h'] 1.15.5 True\n", "")
    assert result.returncode == 3


def test_old_names_return_unless_refused(python):
    source = "import collections, numpy as np; print(hasattr(np, 'float'), hasattr(collections, 'Iterable'))"
    assert python(source + "; print(np.int8([65]).tostring())", *RUN, "program.py").stdout == "True True\nb'A'\n"
    assert python(source, *RUN, "--no-old-names", "program.py").stdout == "False False\n"


def test_an_array_of_one_element_is_a_number_again(python):
    source = """
        import numpy as np
        bias, history = np.float32([[2.5]]), np.zeros(2, np.float32)
        history[0] = bias[0]
        print("%.2f %d" % (bias, bias), complex(bias), float(np.matrix(bias)), history)
        float(history)
    """
    result = python(source, *RUN, "program.py")
    assert result.stdout == "2.50 2 (2.5+0j) 2.5 [2.5 0. ]\n"
    assert "TypeError" in result.stderr


@pytest.mark.parametrize("way", [["program.py"], ["-m", "program"]])
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_children_inherit(python, method, way):
    source = f"""
        import multiprocessing, numpy as np, tensorflow as tf
        TWO = np.float("2")
        def doubled(x):
            return int(tf.Session().run(tf.constant(TWO) * x))
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(doubled, [1, 2]))
    """
    result = python(source, *RUN, *way)
    assert (result.stdout, result.stderr) == ("[2, 4]\n", "")


@pytest.mark.skipif("forkserver" not in multiprocessing.get_all_start_methods(), reason="needs a fork server")
def test_a_fork_server_imports_nothing_too_early(python):
    source = """
        import multiprocessing, numpy as np
        TWO = np.float("2")
        if __name__ == "__main__":
            multiprocessing.set_start_method("forkserver")
            multiprocessing.set_forkserver_preload(["__main__", "program"])
            multiprocessing.Process(target=print, args=[TWO]).start()
    """
    result = python(source, *RUN, "program.py")
    assert (result.stdout, result.stderr) == ("2.0\n", "")


def test_a_traceback_starts_in_the_program(python):
    result = python("1 / 0", *RUN, "program.py")
    assert result.returncode == 1
    assert result.stderr.splitlines()[1].endswith('program.py", line 1, in <module>')


@pytest.mark.parametrize("words", [["absent.py"], ["-m", "absent"], []])
def test_a_missing_program_gets_one_line(python, words):
    result = python("", *RUN, *words)
    assert result.returncode != 0
    assert result.stderr.startswith("stillflow run: ")
    assert result.stderr.count("\n") == 1


def test_importing_is_silent_and_changes_nothing_until_install(python):
    source = """
        import sys, types, numpy as np, unittest, stillflow
        assert "tensorflow" not in sys.modules and not hasattr(np, "float")
        sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        with unittest.TestCase().assertRaisesRegex(RuntimeError, "already imported"):
            stillflow.install()
        del sys.modules["tensorflow"]
        stillflow.install(), stillflow.install()
        from tensorflow.contrib import slim, tpu
        from tensorflow.python.distribute.values import MirroredVariable
        assert slim.conv2d is stillflow.contrib.layers.conv2d and not hasattr(np, "float")
        for name in ("tensorboard", "tensorboard.compat"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = []
        from tensorboard.compat import notf
    """
    result = python(source, "program.py")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_flags_and_logging_in_an_app(python):
    source = """
        import tensorflow as tf
        flags = tf.app.flags
        flags.DEFINE_integer(flag_name="steps", default_value=1, docstring="")
        flags.DEFINE_string("log_dir", "logs", "")
        flags.DEFINE_bool("fast", True, "")
        def main(words):
            tf.logging.debug("hidden")
            tf.logging.set_verbosity(tf.logging.INFO)
            for step in range(3):
                tf.logging.log_every_n(tf.logging.INFO, "step %d", 2, step)
            print(flags.FLAGS.steps, flags.FLAGS.log_dir, flags.FLAGS.fast, words[1:])
            return 4
        tf.app.run()
    """
    result = python(source, *RUN, "program.py", "--steps=5", "--nofast", "--unknown", "word")
    assert (result.returncode, result.stdout) == (4, "5 logs False ['--unknown', 'word']\n")
    assert [line.split()[-3:] for line in result.stderr.splitlines()] == [["program.py:11]", "step", n] for n in "02"]
    assert "hidden" not in result.stderr


def test_flags_parse_themselves_on_first_use(python):
    source = """
        import tensorflow as tf
        tf.flags.DEFINE_float("rate", 0.1, "")
        print(tf.flags.FLAGS.is_parsed(), tf.flags.FLAGS.rate, "rate" in tf.flags.FLAGS.flag_values_dict())
    """
    assert python(source, *RUN, "program.py", "--rate", "2").stdout == "False 2.0 True\n"


def test_test_main(python):
    source = """
        import tensorflow as tf
        class Sum(tf.test.TestCase):
            def test_sum(self):
                with self.test_session():
                    self.assertAllClose((tf.constant([1.0]) + 1).eval(), [2])
        tf.test.main()
    """
    result = python(source, *RUN, "program.py")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (0, "OK (skipped=1)")


def test_numpy_prints_and_flattens_as_it_did(python):
    source = "import numpy as np; print([np.float32(21)], np.in1d([[1, 2], [3, 4]], [2, 3]).tolist())"
    assert python(source, *RUN, "program.py").stdout == "[21.0] [False, True, True, False]\n"


def test_the_profile_shows_a_pipeline_s_stages_and_the_wait_for_them(python):
    source = """
        import threading, tensorflow as tf
        slow = lambda x: tf.py_func(threading.Event().wait, [tf.constant(0.1, tf.float64)], tf.bool)
        element = tf.data.Dataset.range(4).map(slow).batch(4).make_one_shot_iterator().get_next()
        tf.Session().run(element)
    """
    report = python(source, *RUN, "--profile", "program.py").stderr.partition("Input pipeline")[2]
    assert all(words in report for words in ("RangeDataset", "MapDataset", "BatchDatasetV2", "Waiting for input"))
