"""A SavedModel's signatures, and the names that the format fixes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.core import dtypes, scopes
from stillflow.core.composites import SparseTensor
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import Message
from stillflow.core.tensor import Tensor
from stillflow.formats import model_files, protos

SERVING, TRAINING, EVAL, GPU, TPU = "serve", "train", "eval", "gpu", "tpu"

SAVED_MODEL_SCHEMA_VERSION = 1
SAVED_MODEL_FILENAME_PB, SAVED_MODEL_FILENAME_PBTXT = model_files.SAVED_MODEL_FILES
ASSETS_DIRECTORY = "assets"
VARIABLES_DIRECTORY = VARIABLES_FILENAME = "variables"
ASSETS_KEY = "saved_model_assets"
LEGACY_INIT_OP_KEY = "legacy_init_op"
MAIN_OP_KEY = "saved_model_main_op"
TRAIN_OP_KEY = "saved_model_train_op"
INIT_OP_SIGNATURE_KEY = "__saved_model_init_op"
TRAIN_OP_SIGNATURE_KEY = "__saved_model_train_op"

DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"
CLASSIFY_INPUTS = PREDICT_INPUTS = REGRESS_INPUTS = "inputs"
PREDICT_OUTPUTS = REGRESS_OUTPUTS = "outputs"
CLASSIFY_OUTPUT_CLASSES, CLASSIFY_OUTPUT_SCORES = "classes", "scores"
CLASSIFY_METHOD_NAME = "tensorflow/serving/classify"
PREDICT_METHOD_NAME = "tensorflow/serving/predict"
REGRESS_METHOD_NAME = "tensorflow/serving/regress"

# The outputs that each method with a serialized Example as its input may have.
_OUTPUT_TYPES = {
    CLASSIFY_METHOD_NAME: {CLASSIFY_OUTPUT_CLASSES: dtypes.string, CLASSIFY_OUTPUT_SCORES: dtypes.float32},
    REGRESS_METHOD_NAME: {REGRESS_OUTPUTS: dtypes.float32},
}
_SPARSE_PARTS = ("indices", "values", "dense_shape")


def build_tensor_info(tensor: Any) -> Message:
    """A TensorInfo with the name, type and static shape of a dense or sparse tensor."""
    info = protos.TensorInfo(dtype=int(tensor.dtype), tensor_shape=tensor.get_shape().as_proto())
    if isinstance(tensor, SparseTensor):
        for part in _SPARSE_PARTS:
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = tensor.name
    return info


def get_tensor_from_tensor_info(
    tensor_info: Message, graph: Graph | None = None, import_scope: str | None = None
) -> Tensor | SparseTensor:
    """The dense or sparse tensor that a TensorInfo names, in `graph` or the default one."""

    def named(name: str) -> Tensor:
        return (graph or get_default_graph()).get_tensor_by_name(scopes.prepend_name_scope(name, import_scope))

    encoding = tensor_info.WhichOneof("encoding")
    if encoding == "coo_sparse":
        return SparseTensor(*(named(getattr(tensor_info.coo_sparse, f"{part}_tensor_name")) for part in _SPARSE_PARTS))
    if encoding != "name":
        raise ValueError(f"A TensorInfo must name a tensor or a sparse tensor; its encoding is {encoding}.")
    return named(tensor_info.name)


def build_signature_def(
    inputs: Mapping[str, Any] | None = None, outputs: Mapping[str, Any] | None = None, method_name: str | None = None
) -> Message:
    """A SignatureDef from two dicts of TensorInfo messages."""
    signature = protos.SignatureDef(method_name=method_name)
    for listed, given in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for key, info in (given or {}).items():
            listed[key].CopyFrom(protos.adopt(info, protos.TensorInfo))
    return signature


def _of_tensors(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str) -> Any:
    infos = [{key: build_tensor_info(t) for key, t in side.items() if t is not None} for side in (inputs, outputs)]
    return build_signature_def(infos[0], infos[1], method)


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Message:
    """A SignatureDef for prediction, from two dicts of tensors."""
    if not inputs or not outputs:
        raise ValueError("A prediction signature needs at least one input and one output.")
    return _of_tensors(inputs, outputs, PREDICT_METHOD_NAME)


def _of_examples(examples: Any, outputs: Mapping[str, Any], method: str) -> Any:
    signature = _of_tensors({CLASSIFY_INPUTS: examples}, outputs, method) if isinstance(examples, Tensor) else None
    if not is_valid_signature(signature):
        wanted = " or ".join(f"{kind.name} {key}" for key, kind in _OUTPUT_TYPES[method].items())
        raise ValueError(f"A {method} signature takes a string tensor of examples, and gives {wanted}.")
    return signature


def regression_signature_def(examples: Tensor, predictions: Tensor) -> Message:
    """A SignatureDef that takes serialized Examples, and gives float `predictions`."""
    return _of_examples(examples, {REGRESS_OUTPUTS: predictions}, REGRESS_METHOD_NAME)


def classification_signature_def(examples: Tensor, classes: Any, scores: Any) -> Message:
    """A SignatureDef that takes serialized Examples, and gives string `classes`, float `scores` or both."""
    return _of_examples(
        examples, {CLASSIFY_OUTPUT_CLASSES: classes, CLASSIFY_OUTPUT_SCORES: scores}, CLASSIFY_METHOD_NAME
    )


def is_valid_signature(signature_def: Message) -> bool:
    """Whether a SignatureDef has the keys and types that serving needs to predict, classify or regress."""
    if signature_def is None or not signature_def.inputs or not signature_def.outputs:
        return False
    allowed = _OUTPUT_TYPES.get(signature_def.method_name)
    if allowed is None:
        return signature_def.method_name == PREDICT_METHOD_NAME
    inputs, outputs = (
        {key: info.dtype for key, info in side.items()} for side in (signature_def.inputs, signature_def.outputs)
    )
    return inputs == {CLASSIFY_INPUTS: dtypes.string} and all(allowed.get(key) == kind for key, kind in outputs.items())
