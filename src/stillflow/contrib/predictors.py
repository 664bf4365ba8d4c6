"""`tf.contrib.predictor`: a SavedModel or an Estimator as a function from named inputs to named outputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from stillflow.api.public import tf
from stillflow.core.graph import Graph
from stillflow.core.kinds import Message, PathLike
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.session.session import Session

_DEFAULT_KEY = "serving_default"


def _names(infos: Mapping[str, Any]) -> dict[str, str]:
    return {key: info.name for key, info in infos.items()}


def _chosen(choices: Mapping[str, Any], *keys: str) -> Any:
    if (key := next((each for each in keys if each in choices), None)) is None:
        raise ValueError(f"The model has no signature {keys[0]!r}; it has {sorted(choices)}.")
    return choices[key]


class Predictor:
    """Call it with a dictionary that has some of the keys of `feed_tensors`."""

    def __init__(self, session: Session, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors: dict[str, Tensor] = {key: self.graph.get_tensor_by_name(x) for key, x in inputs.items()}
        self.fetch_tensors: dict[str, Tensor] = {key: self.graph.get_tensor_by_name(x) for key, x in outputs.items()}

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(f"The model has no inputs {sorted(unknown)}; it has {sorted(self.feed_tensors)}.")
        feeds = {self.feed_tensors[key]: value for key, value in input_dict.items() if value is not None}
        return self.session.run(self.fetch_tensors, feeds)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} from {self.feed_tensors} to {self.fetch_tensors}>"


class SavedModelPredictor(Predictor):
    """Its ends are a signature's, given by key or as a message, or the tensors that two dictionaries name."""

    def __init__(
        self,
        export_dir: PathLike | bytes,
        signature_def_key: str | None = None,
        signature_def: Message | None = None,
        input_names: Mapping[str, str] | None = None,
        output_names: Mapping[str, str] | None = None,
        tags: str | None = None,
        graph: Graph | None = None,
        config: Message | None = None,
    ) -> None:
        ways = sum(each is not None for each in (signature_def_key, signature_def, input_names))
        if ways > 1 or (input_names is None) != (output_names is None):
            raise ValueError("Give at most one of signature_def_key, signature_def, and input_names with output_names.")
        with (graph or Graph()).as_default():
            session = tf.Session(config=config)
            meta_graph = tf.saved_model.load(session, [tag.strip() for tag in (tags or "serve").split(",")], export_dir)
        if input_names is None or output_names is None:
            key = signature_def_key or _DEFAULT_KEY
            signature = signature_def or _chosen(meta_graph.signature_def, key, f"default_input_alternative:{key}")
            input_names, output_names = _names(signature.inputs), _names(signature.outputs)
        super().__init__(session, input_names, output_names)


class CoreEstimatorPredictor(Predictor):
    """Builds the Estimator's graph for prediction, and restores its latest checkpoint."""

    def __init__(
        self,
        estimator: Any,
        serving_input_receiver_fn: Callable[[], Any],
        output_key: str | None = None,
        graph: Graph | None = None,
        config: Message | None = None,
    ) -> None:
        with (graph or Graph()).as_default():
            receiver = serving_input_receiver_fn()
            outputs = estimator.model_fn(receiver.features, None, "infer", estimator.config).export_outputs
            signature = _chosen(outputs, output_key or _DEFAULT_KEY).as_signature_def(receiver.receiver_tensors)
            creator = tf.train.ChiefSessionCreator(config=config, checkpoint_dir=estimator.model_dir)
            super().__init__(tf.train.MonitoredSession(creator), _names(signature.inputs), _names(signature.outputs))
