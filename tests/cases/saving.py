"""Checkpoints, MetaGraphs, SavedModels, GraphDefs and files."""

import contextlib
import importlib
import io
import os

import numpy as np


def _module(tf, path):
    return importlib.import_module(tf.__name__ + "." + path)


def _nodes(graph_def):
    return [[node.name, node.op, list(node.input)] for node in graph_def.node]


def _files(folder):
    return sorted(
        os.path.relpath(os.path.join(top, name), folder) for top, _, names in os.walk(folder) for name in names
    )


def _write(t, name, content):
    with open(os.path.join(t.folder, name), "wb") as file:
        file.write(content)
    return file.name


def saver_ops_and_files(tf, t):
    a = tf.Variable([[1.0, 2.0]], name="a")
    b = tf.get_variable("scope/b", initializer=[3, 4], use_resource=True)
    step = tf.Variable(7, name="step")
    saver = tf.train.Saver(pad_step_number=True, save_relative_paths=True)
    path = saver.save(t.session, os.path.join(t.folder, "new", "m"), step)
    t.run([a.assign([[0.0, 0.0]]), b.assign([0, 0]).op])
    saver.restore(t.session, path)
    reader = tf.train.NewCheckpointReader(path)
    with open(os.path.join(t.folder, "new", "checkpoint")) as file:
        state = file.read()
    maps = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map(), reader.has_tensor("c")
    listed = tf.train.list_variables(os.path.dirname(path)), tf.train.load_variable(path, "step:0")
    return a, b, _files(t.folder), state, maps, listed, reader.debug_string(), saver.as_saver_def().SerializeToString()


def sharded_and_v1_savers(tf, t):
    with tf.device("/cpu:0"):
        a = tf.Variable([1.0, 2.0], name="a")
    b = tf.get_variable("b", [5, 2], initializer=tf.ones_initializer(), partitioner=tf.fixed_size_partitioner(2))
    whole = tf.Variable(np.zeros([5, 2], np.float32), name="whole")
    seen = []
    for version in (tf.train.SaverDef.V1, tf.train.SaverDef.V2):
        for sharded in (False, True):
            saver = tf.train.Saver([a, b], sharded=sharded, write_version=version)
            path = saver.save(t.session, os.path.join(t.folder, "m%d%d" % (version, sharded)))
            t.run(whole.initializer)
            tf.train.Saver({"b": whole}).restore(t.session, path)
            seen.append([os.path.basename(path), t.run(whole), tf.train.checkpoint_exists(path)])
    return seen, _files(t.folder)


def every_dtype(tf, t):
    t.skip_names()
    names = ["bool", "uint8", "uint16", "int8", "int16", "int32", "int64"]
    names += ["float16", "float32", "float64", "complex64", "complex128"]
    values = [np.arange(3).astype(name) for name in names] + [np.zeros([0, 2]), b"one", [b"", b"\x00\xff" * 100]]
    variables = [tf.Variable(value, name="v%d" % index) for index, value in enumerate(values)]
    saver = tf.train.Saver()
    path = saver.save(t.session, os.path.join(t.folder, "m"))
    with tf.Session() as sess:
        saver.restore(sess, path)
        return sess.run(variables), tf.train.NewCheckpointReader(path).debug_string()


def keeping_and_removing(tf, t):
    tf.Variable(1)
    saver, prefix = tf.train.Saver(max_to_keep=2), os.path.join(t.folder, "m")
    paths = [saver.save(t.session, prefix, step, latest_filename="list") for step in (1, 2, 2, np.int64(3))]
    later = tf.train.Saver(max_to_keep=2)
    later.recover_last_checkpoints(tf.train.get_checkpoint_state(t.folder, "list").all_model_checkpoint_paths)
    later.save(t.session, prefix, 4, write_meta_graph=False)
    before = _files(t.folder)
    tf.train.remove_checkpoint(paths[-1])
    tf.train.update_checkpoint_state(t.folder, "m-4", ["m-1"], "other")
    state = tf.train.generate_checkpoint_state_proto("runs", "runs/m-2", ["runs/m-1", "/m-0"])
    found = [tf.train.latest_checkpoint(t.folder, name) for name in ("other", "list", "none")]
    found += list(tf.train.checkpoints_iterator(t.folder, timeout=0))
    names = [path and os.path.basename(path) for path in later.last_checkpoints + found]
    return before, _files(t.folder), names, str(state), len(tf.train.get_checkpoint_mtimes([prefix + "-4", prefix]))


def saver_mistakes(tf, t):
    t.skip_names()
    empty = t.raises(tf.train.Saver), tf.train.Saver(allow_empty=True).restore(None, None)
    a, wide = tf.Variable([1.0, 2.0], name="a"), tf.Variable([[0.0], [0.0]])
    saver, deferred = tf.train.Saver([a]), tf.train.Saver(defer_build=True)
    path = saver.save(t.session, os.path.join(t.folder, "m"))
    tf.train.Saver({"a": wide}, reshape=True).restore(t.session, path)
    mistakes = [
        lambda: tf.train.Saver([a + 1]),
        lambda: tf.train.Saver(a),
        lambda: tf.train.Saver([a, a]),
        lambda: tf.train.Saver({"a": a, "b": a}),
        lambda: tf.train.Saver({"a": [a]}),
        lambda: deferred.save(t.session, path),
        lambda: saver.save(None, path),
        lambda: saver.save(t.session, os.path.join(t.folder, "checkpoint")),
        lambda: saver.save(t.session, os.path.join(t.folder, "a", "b", "m")),
        lambda: saver.save(tf.Session(), path),
        lambda: tf.train.NewCheckpointReader(path + "x"),
        lambda: tf.train.load_variable(path, "b"),
        lambda: tf.train.import_meta_graph(path),
    ]
    wrong_paths = [None, t.folder, path + "x", path + ".index", path + ".meta", path + ".data-00000-of-00001"]
    restores = [t.raises(lambda each=each: saver.restore(t.session, each)) for each in wrong_paths]
    return empty, wide, [t.raises(each) for each in mistakes], restores


def initial_values_from_checkpoint(tf, t):
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.get_variable("old/a", initializer=[1.0, 2.0])
        tf.get_variable("old/b", initializer=np.arange(8, dtype=np.float32).reshape(4, 2))
        tf.get_variable("c", initializer=5)
        sess.run(tf.global_variables_initializer())
        tf.train.Saver().save(sess, os.path.join(t.folder, "m"))
    with tf.variable_scope("new", initializer=tf.zeros_initializer()):
        a = tf.get_variable("a", [2])
        b = tf.get_variable("b", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    c, d = tf.get_variable("c", initializer=0, use_resource=True), tf.Variable([0.0, 0.0], name="d")
    tf.train.init_from_checkpoint(t.folder, {"old/": "new/", "c": "c", "old/a": d})
    wrong = [{"old/z": d}, {"c": d}, {"old": "new/"}, {"/": "new/"}]
    return (
        a,
        list(b),
        c,
        d,
        [t.raises(lambda each=each: tf.train.init_from_checkpoint(t.folder, each)) for each in wrong],
    )


def warm_start(tf, t):
    t.skip_names()
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.get_variable("a", initializer=[1.0, 2.0])
        tf.get_variable("rows", initializer=np.arange(6, dtype=np.float32).reshape(3, 2))
        sess.run(tf.global_variables_initializer())
        tf.train.Saver().save(sess, os.path.join(t.folder, "m"))
    zeros = tf.zeros_initializer()
    shapes = {"a": [2], "b": [2], "rows": [5, 2], "columns": [3, 4]}
    variables = [tf.get_variable(name, shapes[name], initializer=zeros) for name in sorted(shapes)]
    old, two = _write(t, "old", b"x\ny\nz\n"), _write(t, "two", b"z\nx\n")
    new = _write(t, "new", b"z\nq\nx\nw\n")
    infos = {
        "rows": tf.train.VocabInfo(new, 4, 1, old, backup_initializer=tf.ones_initializer()),
        "columns": tf.train.VocabInfo(new, 3, 1, two, axis=1),
    }
    tf.train.warm_start(t.folder, ".*", infos, {"b": "a", "columns": "rows"})
    return variables, t.raises(lambda: tf.train.warm_start(t.folder, "a", None, {"nowhere": "a"}))


def meta_graph_collections(tf, t):
    with tf.Graph().as_default(), tf.Session() as sess:
        with tf.device("/cpu:0"):
            x = tf.placeholder(tf.float32, [None], "x")
        w, frozen = tf.Variable(2.0, name="w"), tf.Variable(1, trainable=False, name="frozen")
        for key, value in (
            ("y", x * w),
            ("op", frozen.initializer),
            ("n", 3),
            ("f", 0.5),
            ("s", "text"),
            ("o", object()),
        ):
            tf.add_to_collection(key, value)
        sess.run(tf.global_variables_initializer())
        saver = tf.train.Saver()
        tf.add_to_collection(tf.GraphKeys.SAVERS, saver)
        tf.train.Saver(name="other")
        path = saver.save(sess, os.path.join(t.folder, "m"))
        options = {"as_text": True, "clear_extraneous_savers": True, "strip_default_attrs": True}
        meta_graph = saver.export_meta_graph(path + ".txt", **options)
    saver = tf.train.import_meta_graph(path + ".txt", True, "in", input_map={"x:0": t.feed([1.0, 2.0])})
    saver.restore(t.session, path)
    graph = tf.get_default_graph()
    held = {key: tf.get_collection(key) for key in graph.get_all_collection_keys() if key != "savers"}
    assign = next(node for node in meta_graph.graph_def.node if node.op == "Assign")
    used = [op.name for op in meta_graph.meta_info_def.stripped_op_list.op]
    same = tf.trainable_variables()[0] is tf.global_variables()[0]
    return held, sorted(set(assign.attr) - {"_class"}), used, same, graph.get_operation_by_name("in/x").device


def scoped_meta_graphs(tf, t):
    meta_graph = _module(tf, "python.framework.meta_graph")
    x = t.feed([1.0, 2.0])
    with tf.name_scope("layer"):
        tf.multiply(x, tf.Variable(3.0, name="w"), name="y")
    with tf.name_scope("alone"):
        tf.Variable(4.0, name="v")
    exported = tf.train.export_meta_graph(export_scope="layer")
    unbound = t.raises(lambda: tf.train.import_meta_graph(exported))
    mapped = {"$unbound_inputs_Placeholder": t.feed([5.0, 6.0])}
    made = meta_graph.import_scoped_meta_graph(exported, import_scope="copy", input_map=mapped)
    copied = meta_graph.copy_scoped_meta_graph("alone", "twin")
    return _nodes(exported.graph_def), unbound, made, copied, tf.get_default_graph().get_tensor_by_name("copy/y:0")


def importing_graph_defs(tf, t):
    with tf.Graph().as_default() as source:
        x = tf.placeholder(tf.float32, [None, 2], "x")
        with tf.control_dependencies([tf.no_op("first")]), tf.colocate_with(x), tf.name_scope("a"):
            tf.nn.top_k(x, name="top")
    graph_def, fed = source.as_graph_def(), t.feed([[1.0, 3.0]])
    found = [tf.import_graph_def(graph_def, {"x": fed}, ["a/top:1", "a/top"], name) for name in ("", "", None, "s/")]
    with tf.name_scope("outer"), tf.device("/cpu:0"):
        inside = tf.import_graph_def(graph_def, {"x:0": [[2.0, 1.0]]}, ["a/top:0"])[0]
    described = [[op.name, op.colocation_groups(), [each.name for each in op.control_inputs]] for _, op in found]
    mistakes = [
        lambda: tf.import_graph_def("graph.pb"),
        lambda: tf.import_graph_def(graph_def, [fed]),
        lambda: tf.import_graph_def(graph_def, return_elements=[1]),
        lambda: tf.import_graph_def(graph_def, {"x": [[1.0, 2.0]]}, name=""),
        lambda: tf.import_graph_def(graph_def, {"x": t.feed(1.0)}),
    ]
    return [each[0] for each in found], inside, inside.device, described, [t.raises(each) for each in mistakes]


def old_and_hand_made_graph_defs(tf, t):
    from google.protobuf import text_format

    text = """
    node { name: "sum" op: "Sum" input: "short" input: "axis" attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "short" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value {
      tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 2 } } float_val: [1, 2] } } } }
    node { name: "axis" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
      attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape {} } } } }
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
      attr { key: "shape" value { shape {} } } }
    versions { producer: %d }"""
    new, old = (text_format.Parse(text % producer, tf.GraphDef()) for producer in (22, 21))
    found = [tf.import_graph_def(each, return_elements=["sum:0", "x:0"]) for each in (new, old)]
    return [[total, str(x.shape)] for total, x in found], tf.get_default_graph().graph_def_versions.producer


def tensor_protos(tf, t):
    made = [
        tf.make_tensor_proto(1.5),
        tf.make_tensor_proto([[1, 2]], tf.int64),
        tf.make_tensor_proto([1, 2], shape=[2, 2]),
        tf.make_tensor_proto([True, False]),
        tf.make_tensor_proto(np.float16([1, -2])),
        tf.make_tensor_proto([1j, 2]),
        tf.make_tensor_proto(["a", "bc"]),
        tf.make_tensor_proto(np.zeros([0, 2], np.uint8)),
    ]
    mistakes = [lambda: tf.make_tensor_proto([1, 2], shape=[1]), lambda: tf.make_tensor_proto([1], None, [2], True)]
    return [[each.SerializeToString(), tf.make_ndarray(each)] for each in made], [t.raises(each) for each in mistakes]


def messages(tf, t):
    train = tf.train
    features = train.Features(feature={"a": train.Feature(int64_list=train.Int64List(value=[1, -2]))})
    steps = train.FeatureList(feature=[train.Feature(float_list=train.FloatList(value=[0.5]))])
    config = tf.ConfigProto(device_count={"GPU": 0}, gpu_options=tf.GPUOptions(allow_growth=True))
    config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
    made = [
        config,
        train.Example(features=features),
        train.SequenceExample(feature_lists=train.FeatureLists(feature_list={"b": steps})),
        train.BytesList(value=[b"x"]),
        tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE),
        tf.Event(step=2, summary=tf.Summary(value=[tf.Summary.Value(tag="a", histo=tf.HistogramProto(bucket=[1]))])),
        tf.NodeDef(name="a", attr={"f": tf.AttrValue(func=tf.NameAttrList(name="g"))}),
        tf.SessionLog(status=tf.SessionLog.START),
        tf.TensorInfo(dtype=_module(tf, "core.framework.types_pb2").DT_INT64),
    ]
    return [each.SerializeToString() for each in made]


def freezing(tf, t):
    t.skip_names()
    x = t.feed([[1.0, 2.0]])
    w = tf.get_variable("w", initializer=[[1.0, 2.0], [3.0, 4.0]], use_resource=True)
    kept = tf.Variable(1.0, name="kept")
    y = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, tf.matmul(h, w)), [0, x])[1]
    tf.identity(tf.identity(y) + tf.gather(w, 1), "y")
    z = tf.multiply(tf.identity(x), kept, "z")
    graph_def, util = tf.get_default_graph().as_graph_def(), tf.graph_util
    frozen = util.convert_variables_to_constants(t.session, graph_def, ["y"])
    partly = util.convert_variables_to_constants(t.session, graph_def, ["z"], variable_names_blacklist=["kept"])
    lean = util.remove_training_nodes(util.extract_sub_graph(graph_def, ["z"]), ["kept/read"])
    facts = (
        util.must_run_on_cpu(z.op),
        util.must_run_on_cpu(kept.op, True),
        util.tensor_shape_from_node_def_name(z.graph, "z"),
    )
    return tf.import_graph_def(frozen, {x.name: x}, ["y:0"]), _nodes(partly), _nodes(lean), facts


def python_tools(tf, t):
    t.skip_names()
    freeze, optimize, inspect = (
        _module(tf, "python.tools." + name)
        for name in ("freeze_graph", "optimize_for_inference_lib", "inspect_checkpoint")
    )
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        x = tf.identity(tf.placeholder(tf.float32, [1, 2, 2, 2]), "x")
        kernel = tf.Variable(t.random.rand(1, 1, 2, 2).astype(np.float32), name="kernel")
        statistics = [tf.Variable(t.random.rand(2).astype(np.float32), name=name) for name in "abcd"]
        conv = tf.nn.conv2d(x, kernel, [1, 1, 1, 1], "SAME")
        named = dict(zip(("scale", "offset", "mean", "variance"), statistics))
        tf.raw_ops.FusedBatchNorm(x=conv, is_training=False, name="y", **named)
        sess.run(tf.global_variables_initializer())
        path = tf.train.Saver().save(sess, os.path.join(t.folder, "m"))
        file = tf.train.write_graph(graph, t.folder, "graph.pbtxt")
    with tf.Graph().as_default():
        frozen = freeze.freeze_graph(file, "", False, path, "y", "", "", path + ".pb", True, "")
    lean = optimize.optimize_for_inference(frozen, ["x"], ["y"], tf.float32.as_datatype_enum)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        inspect.print_tensors_in_checkpoint_file(path, "", False)
        inspect.print_tensors_in_checkpoint_file(path, "a", False, count_exclude_pattern="ker")
    y = tf.import_graph_def(lean, {"x": t.uniform(1, 2, 2, 2)}, ["y:0"])
    return y, sorted(_nodes(lean)), printed.getvalue(), _files(t.folder)


def saved_models(tf, t):
    t.skip_names()
    models, folder = tf.saved_model, os.path.join(t.folder, "export")
    with tf.Graph().as_default(), tf.Session() as sess:
        x, w = tf.placeholder(tf.float32, [None], "x"), tf.Variable(2.0, name="w")
        asset = tf.constant(_write(t, "words.txt", b"a\n"), name="asset")
        seen = tf.Variable("", collections=[], name="seen")
        sess.run(w.initializer)
        infos = [{"k": models.build_tensor_info(each)} for each in (x, x * w)]
        builder = models.builder.SavedModelBuilder(folder)
        early = t.raises(lambda: builder.add_meta_graph(["early"]))
        signatures = {"f": models.build_signature_def(*infos, method_name=models.PREDICT_METHOD_NAME)}
        builder.add_meta_graph_and_variables(sess, [models.SERVING], signatures, [asset], main_op=seen.assign(asset).op)
        builder.add_meta_graph([models.TRAINING, models.GPU], strip_default_attrs=True)
        written = builder.save(as_text=True)
    loaded = models.loader.load(t.session, ["serve"], folder, "m")
    x, y = (models.get_tensor_from_tensor_info(each["k"], import_scope="m") for each in infos)
    mistakes = [
        lambda: models.Builder(folder),
        lambda: models.load(t.session, ["train"], folder),
        lambda: models.load(t.session, ["serve"], t.folder),
    ]
    asset = os.path.relpath(t.run("m/seen:0").decode(), t.folder)
    facts = models.contains_saved_model(folder), os.path.basename(written), str(loaded.signature_def["f"])
    return t.run(y, {x: [1, 2]}), asset, _files(folder), facts, early, [t.raises(each) for each in mistakes]


def signatures(tf, t):
    models, text, number = tf.saved_model, tf.placeholder(tf.string, [None]), tf.placeholder(tf.float32)
    made = [
        models.predict_signature_def({"x": tf.SparseTensor([[0]], [1.0], [2])}, {"y": number}),
        models.regression_signature_def(text, number),
        models.classification_signature_def(text, text, None),
        models.build_signature_def(method_name=models.CLASSIFY_METHOD_NAME),
    ]
    mistakes = [
        lambda: models.predict_signature_def({}, {"y": number}),
        lambda: models.regression_signature_def(number, number),
        lambda: models.classification_signature_def(text, None, None),
    ]
    sparse = models.get_tensor_from_tensor_info(made[0].inputs["x"])
    constants = {name: getattr(models, name) for name in dir(models) if name.isupper()}
    tf.Variable(1)
    main = models.main_op_with_restore(models.main_op.main_op()).name
    described = [[str(each), models.is_valid_signature(each)] for each in made]
    return described, [t.raises(each) for each in mistakes], sparse, constants, main


def gfile(tf, t):
    old, new, folder = tf.gfile, tf.io.gfile, t.folder
    path, inner = os.path.join(folder, "a.txt"), os.path.join(folder, "x", "y")
    with old.GFile(path, "w") as file:
        file.write("caf\xe9\r\n")
    with old.Open(path, "ab") as file:
        file.write(b"two")
    with old.FastGFile(path, "rb") as file:
        file.seek(-2, 2)
        seen = [file.tell(), file.read(1), file.size(), old.GFile(path).read(), list(old.GFile(path))]
    old.MakeDirs(inner), new.makedirs(inner), old.MkDir(inner), new.mkdir(inner + "z")
    old.Copy(path, inner + "/.b"), new.copy(path, inner + "/c"), old.Rename(inner + "/c", inner + "/d")
    new.rename(inner + "/d", inner + "/e")
    found = sorted(os.path.relpath(each, folder) for each in old.Glob(folder + "/*/[xy]/*") + new.glob([path + "*"]))
    walks = [[sorted(files) for _, _, files in walk if files] for walk in (old.Walk(folder), new.walk(folder, False))]
    facts = old.Exists(path), new.exists(inner + "q"), old.IsDirectory(path), new.isdir(inner), old.Stat(path).length
    facts += new.stat(inner).is_directory, sorted(old.ListDirectory(inner)), sorted(new.listdir(folder))
    mistakes = [
        lambda: old.GFile(path + "x").read(),
        lambda: old.GFile(path).write("x"),
        lambda: old.GFile(path, "rw"),
        lambda: old.Copy(path, inner + "/e"),
        lambda: old.Remove(inner),
        lambda: old.ListDirectory(path),
        lambda: old.DeleteRecursively(path + "x"),
        lambda: old.Exists("nowhere://a"),
    ]
    failures = [t.raises(each) for each in mistakes]
    old.Remove(inner + "/e"), new.remove(path), old.DeleteRecursively(inner), new.rmtree(inner + "z")
    return seen, found, walks, facts, failures, _files(folder)


def record_files(tf, t):
    records, seen = tf.python_io, []
    gzip = records.TFRecordOptions(records.TFRecordCompressionType.GZIP, compression_level=1)
    for options in ("ZLIB", gzip, None):
        path = os.path.join(t.folder, "records")
        with records.TFRecordWriter(path, options) as writer:
            writer.write(b"first")
            writer.flush()
            writer.write(b"")
        seen.append(list(records.tf_record_iterator(path, options)))
    content = tf.gfile.GFile(path, "rb").read()
    mistakes = [
        lambda: writer.write(b"late"),
        lambda: records.TFRecordOptions("LZ4"),
        lambda: list(records.tf_record_iterator(path + "x")),
        lambda: list(records.tf_record_iterator(_write(t, "cut", content[:-1]))),
        lambda: list(records.tf_record_iterator(path, gzip)),
    ]
    return seen, content, [t.raises(each) for each in mistakes]


def ops_that_tools_write(tf, t):
    ops, image, kernel, paddings = (
        tf.raw_ops,
        t.uniform(1, 3, 3, 2),
        t.uniform(2, 2, 2, 1),
        [[0, 0], [1, 0], [1, 2], [0, 0]],
    )
    shared = {"input": image, "paddings": paddings, "filter": kernel, "strides": [1, 2, 1, 1], "padding": "SAME"}
    padded = ops.FusedPadConv2D(mode="SYMMETRIC", **shared)
    resized = ops.FusedResizeAndPadConv2D(size=[4, 5], mode="REFLECT", resize_align_corners=True, **shared)
    graph_def = tf.GraphDef(versions={"producer": 22})
    attrs = graph_def.node.add(name="x", op="PlaceholderV2").attr
    attrs["dtype"].type = tf.int32.as_datatype_enum
    attrs["shape"].shape.SetInParent()
    (x,) = tf.import_graph_def(graph_def, return_elements=["x:0"])
    fake = ops.FakeParam(dtype=tf.float32, shape=[None, 2])
    return t.run([padded, resized]), str(x.shape), t.run(x + 1, {x: 2}), t.raises(lambda: t.run(x)), t.run(fake).shape


def table_in_var_list(tf, t):
    t.skip_names()
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1, name="table")
    saver = tf.train.Saver([table])
    t.run(table.insert(["a"], tf.constant([4], tf.int64)))
    path = saver.save(t.session, os.path.join(t.folder, "m"))
    with tf.Session() as sess:
        saver.restore(sess, path)
        return sess.run(table.lookup(tf.constant(["a", "b"]))), tf.train.list_variables(path)
