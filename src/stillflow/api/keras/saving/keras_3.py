"""Rewrites the configs of Keras 3, which is tf.keras from TensorFlow 2.16 on, as those of Keras 2."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.keras.serialization import Config

# Arguments that Keras 2 lacks, and that change nothing while they are empty.
_UNUSED = ("input_axes", "output_axes", "quantization_config", "lora_rank", "lora_alpha", "pad_to_aspect_ratio")
_RECURRENT = ("SimpleRNN", "GRU", "LSTM", "ConvLSTM2D", "SimpleRNNCell", "GRUCell", "LSTMCell")
# These choose a random stream or a kernel.
_WITHOUT_EFFECT = dict.fromkeys(
    (*_RECURRENT, "MultiHeadAttention", "Attention"), ("seed", "use_cudnn", "flash_attention")
)
_ARGUMENTS = {"InputLayer": {"batch_shape": "batch_input_shape"}, "LeakyReLU": {"negative_slope": "alpha"}}
_CLASSES = {"OrthogonalInitializer": "Orthogonal", "IdentityInitializer": "Identity"}
_OPERATORS = {"Add": "add", "Subtract": "subtract", "Multiply": "multiply", "TrueDivide": "truediv"}


def is_of_keras_3(described: Config) -> bool:
    """Whether only Keras 3 writes this object."""
    kind, config = described["class_name"], described["config"]
    return kind.endswith("DTypePolicy") or (kind == "InputLayer" and "batch_shape" in config)


def _with_options(inputs: Any, options: Config) -> Any:
    if isinstance(inputs, dict):
        return {key: _with_options(each, options) for key, each in inputs.items()}
    if not isinstance(inputs, list | tuple):
        return ["_CONSTANT_VALUE", -1, inputs, options]
    return [*inputs, options] if isinstance(inputs[0], str) else [_with_options(each, options) for each in inputs]


def _call(call: Config, kind: str) -> Any:
    first, *others = call["args"] or [call["kwargs"].pop("query", None) or call["kwargs"].pop("inputs")]
    # Keras 3 also records what Keras 2 hands down by itself.
    options = {key: value for key, value in call["kwargs"].items() if not (key.endswith("mask") and value is None)}
    if options.get("training") is False:
        del options["training"]
    return _with_options(first, options | dict(zip(("y",) if kind == "TFOpLambda" else ("value", "key"), others)))


def as_of_keras_2(described: Config, custom: Mapping[str, Any]) -> Any:
    """One object, whose parts are already rewritten."""
    kind, config, calls = described["class_name"], described["config"], described.get("inbound_nodes") or []
    if kind == "__keras_tensor__":
        return list(config["keras_history"])
    if kind in _OPERATORS and any(len(call["args"]) == 2 for call in calls):
        kind, config = "TFOpLambda", {"name": described["name"], "function": f"math.{_OPERATORS[kind]}"}
    if isinstance(config, dict) and kind not in custom:
        config = {
            _ARGUMENTS.get(kind, {}).get(key, key): value
            for key, value in config.items()
            if key not in _WITHOUT_EFFECT.get(kind, ()) and (value or key not in _UNUSED)
        }
        config |= {
            key: "hard_sigmoid_of_keras_3"
            for key, value in config.items()
            if "activation" in key and value == "hard_sigmoid"
        }
    return described | {
        "class_name": _CLASSES.get(kind, kind),
        "config": config,
        **({"inbound_nodes": [_call(each, kind) for each in calls]} if calls else {}),
    }
