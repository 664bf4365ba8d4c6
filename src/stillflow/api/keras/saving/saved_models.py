"""Keras models as SavedModels: graphs with signatures, a checkpoint, and the model's config as an asset."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.engine import cloning
from stillflow.api.keras.saving import building, config_text, training_state
from stillflow.api.keras.saving.building import CustomObjects
from stillflow.api.keras.saving.mixin import PathLike
from stillflow.api.keras.saving.weight_files import write_checkpoint
from stillflow.api.keras.serialization import Config, custom_object_scope
from stillflow.api.public import tf
from stillflow.api.saving import object_graph, signatures
from stillflow.api.saving.saved_model_loader import parse_saved_model, variables_prefix
from stillflow.core import nest
from stillflow.core.kinds import Nest
from stillflow.core.tensor import Tensor
from stillflow.formats import message_files, model_files, paths, protos, staging

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model

_CONFIG = os.path.join(signatures.ASSETS_DIRECTORY, "saved_model.json")
_LATER_CONFIG = "keras_metadata.pb"
_METHODS = {"train": "tensorflow/supervised/training", "eval": "tensorflow/supervised/eval"}


def _signature(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str) -> Any:
    sides = ({key: signatures.build_tensor_info(each) for key, each in side.items()} for side in (inputs, outputs))
    return signatures.build_signature_def(*sides, method)  # type: ignore[call-arg, arg-type]


def _meta_graph(model: Any, tag: str, signature: Any, variables: Iterable[Any], **ops: Any) -> Any:
    """What the signature and the ops need of the default graph, with a saver that reads the model's checkpoint."""
    graph, wanted = tf.get_default_graph(), set(variables)
    values = object_graph.describe(model)[1].items()
    saved = {key: value.saveable(key) for key, value in values if value.owner in wanted}
    saver_def = tf.train.Saver(saved, allow_empty=True).saver_def
    unsaved = [each for each in variables if each not in set(saved.values())]
    tables = graph.get_collection(tf.GraphKeys.TABLE_INITIALIZERS)
    ops[signatures.INIT_OP_SIGNATURE_KEY] = tf.group([each.initializer for each in unsaved], tables, name="init")
    meta_graph = protos.MetaGraphDef(saver_def=saver_def, meta_info_def={"tags": [tag]})
    meta_graph.signature_def[tag if tag in _METHODS else signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY].CopyFrom(
        signature
    )
    for key, op in ops.items():
        meta_graph.signature_def[key].outputs[key].name = op.name
    names = [
        info.name
        for each in meta_graph.signature_def.values()
        for info in (*each.inputs.values(), *each.outputs.values())
    ]
    for variable in variables:
        described = variable.to_proto()
        names += described.initializer_name, described.snapshot_name
        keys = [tf.GraphKeys.GLOBAL_VARIABLES, *[tf.GraphKeys.TRAINABLE_VARIABLES] * variable.trainable]
        keys += [tf.GraphKeys.GLOBAL_STEP] * (variable in graph.get_collection(tf.GraphKeys.GLOBAL_STEP))
        for key in [tf.GraphKeys.LOCAL_VARIABLES] if variable in unsaved else keys:
            meta_graph.collection_def[key].bytes_list.value.append(described.SerializeToString())
    names += [saver_def.save_tensor_name, saver_def.restore_op_name] if saver_def else []
    kept = sorted({name.partition(":")[0] for name in names})
    meta_graph.graph_def.CopyFrom(tf.graph_util.extract_sub_graph(graph.as_graph_def(), kept))
    return meta_graph


def _states(model: Any) -> list[Any]:
    layers = (model, *model.submodules)
    return [
        each
        for layer in layers
        if getattr(layer, "stateful", False)
        for each in nest.flatten(vars(layer).get("_states"))
        if each is not None
    ]


@contextmanager
def _leaving_no_trace(model: Any) -> Iterator[None]:
    """Forgets the updates, losses and metrics of the calls inside, or the model's steps would need their inputs."""
    lists = [getattr(layer, name, []) for layer in (model, *model.submodules) for name in ("_updates", "_losses")]
    lengths = list(map(len, lists))
    results = [(metric, getattr(metric, "_call_result", None)) for metric in model.metrics]
    try:
        yield
    finally:
        for held, length in zip(lists, lengths):
            del held[length:]
        for metric, result in results:
            metric._call_result = result


def _serving_graph(model: Any, input_signature: Any) -> Any:
    """Calls the model again in its own graph, so none of its layers needs a config."""
    if input_signature is None and not model.inputs:
        raise ValueError(f"The model {model.name!r} does not know its inputs yet; call fit or predict first.")
    examples = model.inputs if input_signature is None else input_signature
    given = nest.flatten(examples)
    if input_signature is None:
        names, shapes = (
            model.input_names,
            [[each.shape[0] if model.stateful else None, *each.shape[1:]] for each in given],
        )
    else:
        names, shapes = [each.name or f"args_{i}" for i, each in enumerate(given)], [each.shape for each in given]
    with model._graph.as_default(), tf.name_scope(""), K.learning_phase_scope(0), _leaving_no_trace(model):
        fed = [
            tf.placeholder(x.dtype, shape, f"serving_default_{name}") for x, shape, name in zip(given, shapes, names)
        ]
        inputs = fed[0] if len(fed) == 1 and not isinstance(examples, dict) else nest.pack_sequence_as(examples, fed)
        outputs: list[Tensor] = nest.flatten(model(inputs, training=False))
        keys = getattr(model, "output_names", None) or [f"output_{number + 1}" for number in range(len(outputs))]
        signature = signatures.predict_signature_def(dict(zip(names, fed)), dict(zip(keys, outputs)))
        return _meta_graph(model, "serve", signature, list(dict.fromkeys(model.weights + _states(model))))


def _cloned_graph(model: Any, tag: str, input_signature: Any, custom_objects: CustomObjects, prefix: str) -> Any:
    optimizer = model.optimizer if tag in _METHODS else None
    settings = (
        optimizer and not isinstance(optimizer, tf.python.keras.optimizers.TFOptimizer) and optimizer.get_config()
    )
    with tf.Graph().as_default() as graph, tf.Session(), K.learning_phase_scope(int(tag == "train")):
        fed = input_signature and nest.map_structure(
            lambda s: tf.placeholder(s.dtype, s.shape, s.name), input_signature
        )
        clone = cloning.clone_and_build_model(
            model, fed, None, custom_objects, bool(optimizer), optimizer_config=settings or None
        )
        inputs, outputs = dict(zip(clone.input_names, clone.inputs)), dict(zip(clone.output_names, clone.outputs))
        ops = {}
        if optimizer:
            graph.add_to_collection(tf.GraphKeys.GLOBAL_STEP, clone.optimizer.iterations)
            inputs |= {each.op.name: each for each in clone._targets if each is not None}
            outputs = {f"predictions/{key}": each for key, each in outputs.items()} | {"loss": clone.total_loss}
            for metric in clone._compile_metric_functions:
                outputs[f"metrics/{metric.name}/value"] = metric.result()
                with tf.control_dependencies(metric.updates):
                    outputs[f"metrics/{metric.name}/update_op"] = tf.constant([])
        if tag == "train":
            clone._make_train_function()
            ops[signatures.TRAIN_OP_SIGNATURE_KEY] = clone.train_function.updates_op
            # The model may not have trained yet, and then the clone's optimizer has weights that it lacks.
            clone.load_weights(prefix)
            write_checkpoint(clone, prefix)
        totals = [each for metric in clone.metrics for each in metric.variables]
        variables = list(dict.fromkeys([*graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES), *totals]))
        signature = _signature(inputs, outputs, _METHODS.get(tag, signatures.PREDICT_METHOD_NAME))
        return _meta_graph(clone, tag, signature, variables, **ops)


def _write(model: Any, folder: str, meta_graphs: Iterable[Any], more: Config, as_text: bool = False) -> None:
    """Each file is replaced whole. The graph comes last, as the sign that the folder is complete."""
    try:
        text = config_text.to_json(model._updated_config() | more)
    except NotImplementedError:
        text = config_text.to_json({"class_name": type(model).__name__})
    os.makedirs(os.path.join(folder, signatures.ASSETS_DIRECTORY), exist_ok=True)
    write_checkpoint(model, variables_prefix(folder))
    saved = protos.SavedModel(saved_model_schema_version=1, meta_graphs=list(meta_graphs))
    staging.write_file(os.path.join(folder, _CONFIG), text.encode())
    message_files.write_message(os.path.join(folder, model_files.SAVED_MODEL_FILES[as_text]), saved, as_text)


def save(model: Any, folder: str, include_optimizer: bool) -> None:
    """`Model.save` in the format "tf"."""
    training = training_state.training_config(model) if include_optimizer else None
    _write(model, folder, [_serving_graph(model, None)], {"training_config": training})


def export_saved_model(
    model: Model,
    saved_model_path: PathLike,
    custom_objects: CustomObjects = None,
    as_text: bool = False,
    input_signature: Nest = None,
    serving_only: bool = False,
) -> None:
    """Writes a graph tagged "serve" and, for a compiled model, graphs tagged "train" and "eval"."""
    folder = paths.local_path(saved_model_path)
    if serving_only:
        return _write(model, folder, [_serving_graph(model, input_signature)], {}, as_text)
    if not (model._is_graph_network or isinstance(model, tf.keras.Sequential)):
        raise NotImplementedError(f"{type(model).__name__} is defined by its `call`; pass serving_only=True.")
    if not model.built:
        raise ValueError(f"The model {model.name!r} has no weights yet. Call it on inputs, or call build(input_shape).")
    if os.path.isdir(folder) and os.listdir(folder):
        raise AssertionError(f"The folder {folder} already exists and holds files. Export to a new one.")
    can_train = isinstance(model.optimizer, tf.keras.optimizers.Optimizer | tf.python.keras.optimizers.TFOptimizer)
    tags, prefix = (*(_METHODS if can_train else ()), "serve"), variables_prefix(folder)
    return _write(
        model, folder, (_cloned_graph(model, t, input_signature, custom_objects, prefix) for t in tags), {}, as_text
    )


def _stored_description(folder: str) -> Config:
    """TensorFlow keeps it in the object graph, and from 2.5 on in a file of its own."""
    if os.path.isfile(path := os.path.join(folder, _CONFIG)):
        with open(path, "rb") as file:
            return config_text.from_json(file.read())
    nodes = parse_saved_model(folder).meta_graphs[0].object_graph_def.nodes
    texts = [node.user_object.metadata for node in nodes[:1]]
    if os.path.isfile(path := os.path.join(folder, _LATER_CONFIG)):
        texts = [node.metadata for node in message_files.read_message(path, "SavedMetadata").nodes if not node.node_id]
    return config_text.from_json(texts[0]) if any(texts) else {}


def load(folder: str, custom_objects: CustomObjects, compile: bool) -> Any:
    """Builds the model from its config, and restores the SavedModel's checkpoint."""
    stored = _stored_description(folder)
    described = stored.get("model_config", stored)
    if "config" not in described:
        raise ValueError(
            f"The SavedModel {folder} has no config of a Keras model. To run it, use stillflow.load or "
            "tf.saved_model.load; to train it, build the model in code and call load_weights on this folder."
        )
    model = building.model_from_config(described, custom_objects)
    status = model.load_weights(variables_prefix(folder))
    try:
        status.assert_existing_objects_matched()
    except AssertionError as error:
        raise ValueError(f"The weights of the SavedModel {folder} do not fit its config. {error}") from None
    if compile and stored.get("training_config"):
        with custom_object_scope(custom_objects or {}):
            model.compile(**training_state.compile_arguments(stored["training_config"], custom_objects))
    return model


def load_from_saved_model(saved_model_path: PathLike, custom_objects: CustomObjects = None) -> Model:
    """The model that `export_saved_model` wrote, not compiled."""
    return load(paths.local_path(saved_model_path), custom_objects, compile=False)
