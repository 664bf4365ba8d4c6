"""TensorFlow's graph optimizer, as converters such as tf2onnx call it."""

from __future__ import annotations

from typing import Any

from stillflow.api.saving.graph_util import node_name
from stillflow.api.transforms.draft import Draft
from stillflow.api.transforms.folding import fold_constants
from stillflow.core.kinds import Message
from stillflow.formats import protos


def OptimizeGraph(
    config_proto: Message,
    metagraph: Message,
    verbose: bool = True,
    graph_id: bytes = b"graph_to_optimize",
    cluster: Any = None,
    strip_default_attributes: bool = False,
) -> Message:
    """A graph that computes the same for the nodes in the collection "train_op".

    Of the optimizers that `config_proto` may choose, only constant folding changes it; the others affect only speed.
    """
    if not protos.is_message(config_proto, "ConfigProto"):
        raise TypeError(f"config_proto must be a ConfigProto, not a {type(config_proto).__name__}.")
    options = config_proto.graph_options.rewrite_options
    kept = [node_name(name) for name in metagraph.collection_def["train_op"].node_list.value]
    draft = Draft(protos.adopt(metagraph.graph_def, protos.GraphDef), [], kept)
    folds = "constfold" in options.optimizers if options.optimizers else options.constant_folding != options.OFF
    if kept and folds and not options.disable_meta_optimizer:
        fold_constants(draft, clear_output_shapes=False)
    return draft.graph_def()
