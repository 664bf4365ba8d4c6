"""What `stillflow run` restores, and whom it leaves alone."""

import importlib.util
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2

from stillflow.compat.removed import old_code, table
from stillflow.compat.removed.rewriting import compile_old

HERE = Path(__file__).parent


def run(folder, *words, **files):
    for name, source in files.items():
        path = folder / (name.replace("__", "/") + ".py")
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))
    command = [sys.executable, "-m", "stillflow", "run", *(words or ["program.py"])]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(folder, name, requires, top_level=None):
    metadata = folder / f"{name}-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {name}\n" + (f"Requires-Python: {requires}\n" if requires else ""))
    (metadata / "RECORD").write_text(f"{top_level or name}/__init__.py,,\n")


def test_an_old_program_prints_what_it_did(tmp_path):
    assert run(tmp_path, str(HERE / "old_program.py")) == (HERE / "old_program.txt").read_text()


def test_a_current_library_sees_today_s_numpy_and_h5py(tmp_path):
    library = """
        import h5py, numpy as np
        def refusals():
            one = np.ones(1)
            for attempt in (lambda: np.array([[1], []]), lambda: np.array([1], copy=False), lambda: one.ptp()):
                try:
                    attempt()
                except (ValueError, AttributeError):
                    yield True
        def read(file):
            return file.attrs["name"]
    """
    program = """
        import h5py, numpy as np, current, dated
        with h5py.File("file.h5") as file:
            file.attrs["name"] = b"a"
            print([(len(list(each.refusals())), each.read(file)) for each in (current, dated)], "float_" in dir(np))
    """
    install(tmp_path, "current", ">=3.10")
    install(tmp_path, "dated", ">=2.7, !=3.0.*")
    expected = "[(3, 'a'), (0, b'a')] False\n"
    assert run(tmp_path, program=program, current=library, dated=library) == expected
    # The second run reads bytecode, which plain Python must never be given.
    assert run(tmp_path) == expected
    plain = [sys.executable, "-c", "import dated; print(len(list(dated.refusals())))"]
    assert subprocess.run(plain, cwd=tmp_path, capture_output=True, text=True).stdout == "3\n"


@pytest.mark.parametrize(
    ("requires", "is_old"), [(None, True), (">=3.6", True), (">3.7", True), (">=3.8", False), ("<4, >= 3.11", False)]
)
def test_a_library_is_old_if_it_admits_python_3_7(tmp_path, requires, is_old):
    install(tmp_path, "some_name", requires, top_level="package")
    assert old_code.is_old_module("package.part", str(tmp_path / "package/part.py")) is is_old


def test_every_row_of_the_table_works(tmp_path):
    program = """
        import importlib, importlib.util, warnings
        from stillflow.compat.removed import table
        warnings.simplefilter("ignore")
        count = 0
        for row in table.rows():
            needed = "six" if row.name == "six" else row.module.split(".")[0]
            if importlib.util.find_spec(needed):
                module = importlib.import_module(row.module)
                if row.action == "add" and row.name != "*":
                    eval("module." + row.name)
                elif row.name != "*":
                    assert callable(row.load()), row
                count += 1
        print(count > 200)
    """
    assert run(tmp_path, program=program) == "True\n"


def test_a_library_that_is_not_installed_stays_so(tmp_path):
    program = "import importlib.util as u, scipy.sparse; print(u.find_spec('scipy.sparse.gone'), u.find_spec('gone'))"
    assert run(tmp_path, program=program) == "None None\n"


def old_protoc_output(name, field_type, dependency=()):
    file = descriptor_pb2.FileDescriptorProto(name=name, package="old", syntax="proto3", dependency=dependency)
    message = file.message_type.add(name=name.title()[:-6])
    message.field.add(name="value", number=1, label=1, type=11, type_name=field_type)
    text = file.SerializeToString().decode("latin1")
    return f"""
        _b = lambda text: text.encode("latin1")
        from google.protobuf import descriptor as _descriptor, wrappers_pb2
        DESCRIPTOR = _descriptor.FileDescriptor(name={name!r}, serialized_pb=_b({text!a}))
        _MESSAGE = _descriptor.Descriptor(name="refused", fields=[_descriptor.FieldDescriptor(name="value")])
    """


def test_files_from_an_old_protoc_load_and_hold_tensorflow_s_messages(tmp_path):
    program = """
        import pickle, tensorflow as tf, plain_pb2, request_pb2
        request = request_pb2.Request(value=tf.make_tensor_proto([1, 2]))
        copy = pickle.loads(pickle.dumps(request))
        print(tf.make_ndarray(copy.value), plain_pb2.Plain(value={"value": 3}).value.value)
    """
    plain = old_protoc_output("plain.proto", ".google.protobuf.Int32Value", ["google/protobuf/wrappers.proto"])
    request = old_protoc_output("request.proto", ".tensorflow.TensorProto", ["tensorflow/core/framework/tensor.proto"])
    assert run(tmp_path, program=program, plain_pb2=plain, request_pb2=request) == "[1 2] 3\n"


def test_gast_has_its_literals_again(tmp_path):
    pytest.importorskip("gast")
    program = """
        import gast
        node = gast.parse("3").body[0].value
        print(isinstance(node, gast.Num), isinstance(node, gast.Str), node.n, gast.Str(s="a").s)
    """
    assert run(tmp_path, program=program) == "True False 3 a\n"


def test_a_table_appends_rows(tmp_path):
    program = """
        import pandas as pd
        table = pd.DataFrame({"a": [1]})
        table = table.append(table).append({"a": 2}, ignore_index=True)
        print(table.as_matrix().tolist(), list(table.index), [].append(1))
    """
    assert run(tmp_path, program=program) == "[[1], [1], [2]] [0, 1, 2] None\n"


def test_rewriting_keeps_docstrings_lines_and_errors():
    source = '"""Words."""\nfrom __future__ import annotations\n'
    source += "items = [0]\nitems[0] += len(items)\nitems[items[0]] = items\n"
    names = {}
    with pytest.raises(IndexError) as caught:
        exec(compile_old(source, "old.py"), names)
    assert (names["__doc__"], names["items"], caught.tb.tb_next.tb_lineno) == ("Words.", [1], 5)
    with pytest.raises(SyntaxError) as wrong:
        compile_old("x = 1\nprint 'a'", "old.py")
    assert wrong.value.lineno == 2


def test_a_rewritten_function_survives_being_stored_by_keras():
    from stillflow.api.keras.bytecode.storage import func_dump, func_load

    names = {}
    exec(compile_old("halved = lambda size: int(size) // 2", "old.py"), names)
    assert func_load(func_dump(names["halved"]))(5) == 2


def test_code_too_deep_to_rewrite_still_compiles():
    loops = "".join(" " * depth + "for _ in [0]:\n" for depth in range(20))
    names = {"items": [0]}
    exec(compile_old(loops + " " * 20 + "items[_] = len(items)", "old.py"), names)
    assert names["items"] == [1]


def test_no_name_is_in_the_table_twice():
    keys = [row[:3] for row in table.rows()]
    assert len(keys) == len(set(keys))


SAMPLER = """
    import multiprocessing, random, sys, numpy as np, tensorflow as tf
    def sample(_=None):
        with tf.Graph().as_default():
            return random.random(), np.random.rand(), float(tf.Session().run(tf.random_uniform([])))
    if __name__ == "__main__":
        print(sample())
        for _ in range(int(sys.argv[1])):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(sample))
"""


def test_a_seed_is_what_the_program_could_have_set(tmp_path):
    by_hand = SAMPLER.replace(
        "return random", "random.seed(7), np.random.seed(7), tf.set_random_seed(7); return random"
    )
    expected = run(tmp_path, "by_hand.py", "0", by_hand=by_hand)
    first = run(tmp_path, "--seed", "7", "program.py", "1", program=SAMPLER)
    assert first.startswith(expected)
    assert len(set(first.splitlines())) == 2
    assert run(tmp_path, "--seed=7", "program.py", "1") == first


def test_old_keywords_and_plots(tmp_path):
    for name in ("matplotlib", "pandas", "sklearn"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"{name} is not installed")
    program = """
        import io, matplotlib, pandas as pd
        matplotlib.use("Agg")
        import matplotlib.pyplot as plt
        from sklearn.manifold import TSNE
        from sklearn.preprocessing import OneHotEncoder
        plt.style.use("seaborn-whitegrid")
        figure = plt.figure(figsize=(1, 1), dpi=10)
        print(figure.gca(projection="3d") is plt.gca(projection="3d"), plt.gca().name, plt.cm.get_cmap("jet", 3).N)
        figure.canvas.draw(), figure.canvas.set_window_title("a"), plt.figure()
        print(len(figure.canvas.tostring_rgb()), plt.hist([0, 4], 1, normed=True)[0])
        print(TSNE(n_iter=300).max_iter, OneHotEncoder(sparse=False).fit_transform([[1], [2]]).tolist())
        print(pd.read_csv(io.StringIO("a  b\\n1 2"), delim_whitespace=True).values)
    """
    assert run(tmp_path, program=program) == "True 3d 3\n300 [0.25]\n300 [[1.0, 0.0], [0.0, 1.0]]\n[[1 2]]\n"
