import pickle

import numpy as np
import pytest
from google.protobuf import descriptor_pool, message_factory, text_format

import stillflow as tf
from stillflow.api.flow.function_graph import trace_function
from stillflow.formats import protos
from stillflow.ops import raw

FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'


def node(name, op, *inputs, attrs=FLOAT):
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {attrs} }}'


def constant(name, size, values):
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }} {values} }}"
    return node(name, "Const", attrs=f'attr {{ key: "value" value {{ {tensor} }} }}')


def load(*texts):
    tf.import_graph_def(text_format.Parse(" ".join(texts), tf.GraphDef()), name="")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([node("out", "Neg", "a"), node("a", "Neg", "b"), node("b", "Add", "x", "a")], "cycle .*: a -> b -> a"),
        ([node("a", "Neg", "xx")], "'a' .* input 'xx' is not in the GraphDef. Did you mean 'x'"),
        ([node("a", "Neg", "x:3")], "'a' .* output 3 of 'x'"),
        ([node("a", "Neg", "x:y")], "'a' .* not a tensor's name"),
        ([node("a", "Add", "x")], "'a' .* has 1 inputs, but needs 2"),
        ([node("a", "Cast", "x", attrs="")], "'a' .* lacks the attr 'DstT'"),
        ([node("a", "Assign", "x", "x")], "'a' .* must be float32_ref. If the graph was frozen"),
        ([node("x", "NoOp")], "'x' .* not unique"),
        ([node("a", "Unpack", "x", attrs='attr { key: "num" value { i: 9999999999 } }')], "'a' .* over the limit"),
        ([constant("huge", 10**12, "float_val: 1")], "'huge' .* 3,725 GiB"),
        ([constant("huge", 10**12, "float_val: [1, 2]")], "'huge' .* GiB"),
        ([constant("huge", 10**12, "")], "'huge' .* GiB"),
        ([constant("cut", 3, r'tensor_content: "\0\0\0\0"')], "'cut' .* holds 1 values"),
        ([node(r"a\033[2J", "Neg", "none")], r"'a\\x1b\[2J'"),
    ],
)
def test_bad_graph_is_refused_by_node_and_adds_nothing(texts, message):
    with pytest.raises(ValueError, match=message):
        load(X, *texts)
    assert tf.get_default_graph().get_operations() == []


def test_repeated_value_takes_no_memory():
    load(constant("large", 2**30, "float_val: 1"))
    assert tf.get_default_graph().as_graph_def().ByteSize() < 100


def test_unknown_op_loads_exports_and_fails_only_when_needed():
    odd = node("odd", "FancyOp", "x", attrs='attr { key: "mode" value { s: "a" } }')
    load(
        X, odd, node("after", "Neg", "odd:1", attrs='attr { key: "T" value { type: DT_INT64 } }'), node("y", "Neg", "x")
    )
    graph = tf.get_default_graph()
    assert graph.get_tensor_by_name("odd:1").dtype == tf.int64
    assert graph.as_graph_def().node[1] == text_format.Parse(odd, tf.GraphDef()).node[0]
    with tf.Session() as sess:
        assert sess.run("y:0", {"x:0": 2}) == -2
        assert sess.run("after:0", {"odd:1": 3}) == -3
        with pytest.raises(tf.errors.NotFoundError, match="FancyOp"):
            sess.run("after:0", {"x:0": 2})


def test_long_chain_listed_backwards():
    graph_def = text_format.Parse(X, tf.GraphDef())
    for index in reversed(range(3000)):
        graph_def.node.add(name=f"n{index}", op="Neg", input=[f"n{index - 1}" if index else "x"])
    (last,) = tf.import_graph_def(graph_def, {"x": tf.constant(2.0)}, ["n2999:0"])
    assert tf.Session().run(last) == 2


def test_function_of_the_library_runs_and_is_written_back():
    library = f"""library {{ function {{
      signature {{ name: "F" input_arg {{ name: "a" type: DT_FLOAT }} output_arg {{ name: "b" type: DT_FLOAT }} }}
      node_def {{ name: "sum" op: "Add" input: ["twice:z:0", "a"] {FLOAT} }}
      node_def {{ name: "twice" op: "Add" input: ["a", "a"] {FLOAT} }}
      ret {{ key: "b" value: "sum:z:0" }} }} }}"""
    load(X, node("y", "F", "x", attrs=""), library)
    exported = tf.get_default_graph().as_graph_def()
    assert exported.library == text_format.Parse(library, tf.GraphDef()).library
    tf.import_graph_def(exported, {"x": tf.constant(3.0)})
    assert tf.Session().run(["y:0", "import/y:0"], {"x:0": 2}) == [6, 9]
    with pytest.raises(ValueError, match="different function named 'F'"):
        load(library.replace('"Add"', '"Mul"'))


def test_loop_imported_twice_feeds_itself():
    with tf.Graph().as_default() as source:
        x = tf.placeholder(tf.int32, [], "x")
        tf.identity(tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, h * 2), [0, x])[1], "y")
    y = tf.constant(1)
    for _ in range(2):
        (y,) = tf.import_graph_def(source.as_graph_def(), {"x": y}, ["y:0"], name="")
    assert (y.name, tf.Session().run(y)) == ("y_1:0", 64)


def test_messages_of_another_pool_pickles_and_unknown_fields():
    tf.constant(np.arange(3), name="c")
    content = tf.get_default_graph().as_graph_def().SerializeToString(deterministic=True) + b"\xf8\x07\x01"
    other = descriptor_pool.DescriptorPool()
    file = protos.GraphDef.DESCRIPTOR.file
    for each in (*file.dependencies, file):
        other.AddSerializedFile(each.serialized_pb)
    foreign = message_factory.GetMessageClass(other.FindMessageTypeByName("tensorflow.GraphDef")).FromString(content)
    assert tf.Session().run(tf.import_graph_def(foreign, return_elements=["c:0"])[0]).tolist() == [0, 1, 2]
    assert pickle.loads(pickle.dumps(tf.GraphDef.FromString(content))).SerializeToString(deterministic=True) == content


def test_ops_of_tensorflow_2_exports():
    features = [
        {"n": {"int64_list": {"value": row}}, "x": {"float_list": {"value": [0.5]}}} for row in ([1, 2], [], [3])
    ]
    features = [{key: tf.train.Feature(**value) for key, value in each.items()} for each in features]
    batch = [tf.train.Example(features={"feature": each}).SerializeToString() for each in features]
    kinds = {"sparse_types": [tf.int64], "ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32]}

    def parse(records):
        parsed = raw.ParseExampleV2(
            records, np.empty(0, object), ["n"], ["x"], ["n"], [[0.0]], num_sparse=1, dense_shapes=[[1]], **kinds
        )
        return [each[0].tolist() for each in tf.Session().run(parsed)]

    assert parse(batch) == [[[0, 0], [0, 1], [2, 0]], [1, 2, 3], [3, 2], [[0.5]] * 3, [1, 2, 3], [0, 2, 2, 3]]
    assert parse(batch[0])[:5] == [[[0], [1]], [1, 2], [2], [0.5], [1, 2]]
    branches = [trace_function(each, [(tf.int32, [])], "branch")[0] for each in (tf.negative, tf.square)]
    assert tf.Session().run(raw.StatelessCase(1, [3], Tout=[tf.int32], branches=branches)) == [9]


@pytest.mark.parametrize("as_text", [False, True])
def test_an_op_type_with_a_namespace_loads(tmp_path, as_text):
    tf.placeholder(tf.float32, name="x")
    meta = tf.train.export_meta_graph()
    meta.graph_def.node.add(name="y", op="Addons>Gelu", input=["x"])
    path = tf.train.write_graph(meta, tmp_path, "m.meta", as_text)
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(path)
    assert graph.get_operation_by_name("y").type == "Addons>Gelu"
