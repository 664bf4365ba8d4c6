"""What `compile` builds: a target, a loss and metrics for each output, and the total loss."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stillflow.api.keras import backend as K
from stillflow.api.keras.losses import functions as losses
from stillflow.api.keras.losses import lookup as loss_lookup
from stillflow.api.keras.losses.classes import Loss, LossFunctionWrapper
from stillflow.api.keras.losses.reductions import ReductionV2, compute_weighted_loss, reduce_weighted_loss, weights_for
from stillflow.api.keras.metrics import functions as accuracies
from stillflow.api.keras.metrics import lookup as metric_lookup
from stillflow.api.keras.metrics.base import Metric
from stillflow.api.keras.metrics.means import Mean, MeanMetricWrapper
from stillflow.api.public import tf
from stillflow.core.tensor import Tensor

# The metrics whose exact form follows from the output and its loss, with their names in the logs.
_GENERIC = {"accuracy": "acc", "acc": "acc", "crossentropy": "ce", "ce": "ce"}


def per_output(given: Any, names: Sequence[str], what: str, default: Any = None) -> list[Any]:
    """One item for each output, from a dictionary by name, a list in order, or one value for all."""
    if isinstance(given, Mapping):
        if unknown := [key for key in given if key not in names]:
            raise ValueError(f"{what} has entries for {unknown}, but the model's outputs are {list(names)}.")
        return [given.get(name, default) for name in names]
    if isinstance(given, list | tuple):
        if len(given) != len(names):
            raise ValueError(f"{what} needs one entry for each of the outputs {list(names)}, but has {len(given)}.")
        return list(given)
    return [default if given is None else given] * len(names)


def _loss_object(given: Any) -> Any:
    loss = loss_lookup.get(given)
    if loss is None or isinstance(loss, Loss) or not hasattr(loss, "__name__"):
        return loss
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise TypeError(f"The loss is the class {loss.__name__}; pass an instance, as in {loss.__name__}().")
    return LossFunctionWrapper(loss, ReductionV2.SUM_OVER_BATCH_SIZE, loss.__name__)


@dataclass(eq=False)
class Endpoint:
    """One output of a compiled model that has a loss."""

    name: str
    output: Tensor
    loss: Any
    loss_weight: Any
    target: Tensor
    is_temporal: bool
    metrics: list[Metric] = field(default_factory=list)
    weighted_metrics: list[Metric] = field(default_factory=list)
    loss_metric: Metric | None = None

    def __post_init__(self) -> None:
        self.is_fed, self.shape = K.is_placeholder(self.target), K.int_shape(self.output)
        self.function = getattr(self.loss, "fn", None)

    def masked(self, weights: Tensor | None) -> Tensor | None:
        """The weights, made zero where the output is masked."""
        if (mask := getattr(self.output, "_keras_mask", None)) is None:
            return weights
        kept = tf.cast(mask, self.output.dtype)
        return kept if weights is None else weights_for(kept, weights) * kept

    def new_weights(self) -> Tensor | None:
        """A placeholder for sample weights, which are 1 unless it is fed."""
        if not self.is_fed:
            return None
        ones, shape = ([[1.0]], [None, None]) if self.is_temporal else ([1.0], [None])
        return tf.placeholder_with_default(K.constant(ones), shape, self.name + "_sample_weights")

    def metric_function(self, given: Any) -> Any:
        """What a name or an object in `metrics` means for this output."""
        if not isinstance(given, str) or given not in _GENERIC:
            return metric_lookup.get(given)
        if (self.shape or (None,))[-1] == 1 or self.function is losses.binary_crossentropy:
            kind = "binary"
        else:
            kind = "sparse_" * (self.function is losses.sparse_categorical_crossentropy) + "categorical"
        is_accuracy = _GENERIC[given] == "acc"
        return getattr(accuracies, kind + "_accuracy") if is_accuracy else getattr(losses, kind + "_crossentropy")

    def reduced_loss(self, weights: Tensor | None) -> Tensor:
        """This output's loss for a batch."""
        with K.name_scope(self.name + "_loss"):
            weights = self.masked(weights)
            if not hasattr(self.loss, "reduction"):
                return self.loss(self.target, self.output, sample_weight=weights)
            each = compute_weighted_loss(self.loss.call(self.target, self.output), weights, ReductionV2.NONE)
            return reduce_weighted_loss(each, self.loss.reduction)


@dataclass(eq=False)
class Objective:
    """The tensors and functions for batches with sample weights, or for those without."""

    total_loss: Tensor
    results: dict[Metric, Tensor]
    weights: list[Tensor | None]
    train_function: Any = None
    test_function: Any = None


def _metric_lists(given: Any, names: Sequence[str], what: str) -> list[list[Any]]:
    if not isinstance(given or [], list | tuple | Mapping):
        raise TypeError(f"{what} is a list, or a dictionary by output name, not {given!r}.")
    if isinstance(given, Mapping) or any(isinstance(each, list | tuple) for each in given or ()):
        return [list(each) if isinstance(each, list | tuple) else [each] for each in per_output(given, names, what, [])]
    return [list(given or ()) if len(names) == 1 else metric_lookup.clone_metrics(given or []) for _ in names]


def _stateful(endpoint: Endpoint, listed: list[Any], prefix: str) -> dict[str, Metric]:
    found = {}
    for given in listed:
        metric = endpoint.metric_function(given)
        if isinstance(given, str) and given in _GENERIC:
            name = _GENERIC[given]
        else:
            name = getattr(metric, "name", None) or getattr(metric, "__name__", type(metric).__name__)
        found[prefix + name] = metric if isinstance(metric, Metric) else MeanMetricWrapper(metric, prefix + name)
    return found


def _target_tensors(given: Any, names: Sequence[str]) -> list[Any]:
    if not (given is None or tf.is_tensor(given) or isinstance(given, list | tuple | Mapping)):
        raise TypeError(f"target_tensors is a tensor, or a list or dictionary of them, not {given!r}.")
    return per_output([given] if tf.is_tensor(given) else given or None, names, "target_tensors")


def _measure(metrics: list[Metric], endpoint: Endpoint, weights: Tensor | None) -> dict[Metric, Tensor]:
    results = {}
    for metric in metrics:
        with K.name_scope(metric.name.replace("<lambda>", "lambda")):
            results[metric] = metric(endpoint.target, endpoint.output, sample_weight=endpoint.masked(weights))
    return results


class Compilation:
    """A model's endpoints and objectives. Ops are built in TensorFlow's order, on which later layers' seeds depend."""

    def __init__(self, model: Any, target_tensors: Any) -> None:
        names = model.output_names
        self.loss_functions = [_loss_object(each) for each in per_output(model.loss, names, "loss")]
        if not isinstance(model.loss_weights, list | tuple | Mapping | None):
            raise TypeError(f"loss_weights is a list, or a dictionary by output name, not {model.loss_weights!r}.")
        modes = per_output(model.sample_weight_mode, names, "sample_weight_mode")
        if not set(modes) <= {None, "samplewise", "temporal"}:
            raise ValueError(f'A sample_weight_mode is None or "temporal", unlike {model.sample_weight_mode!r}.')
        factors = per_output(model.loss_weights, names, "loss_weights", 1.0)
        rows = zip(names, model.outputs, self.loss_functions, factors, _target_tensors(target_tensors, names), modes)
        self.endpoints: dict[int, Endpoint] = {}
        for index, (name, output, loss, factor, target, mode) in enumerate(rows):
            if loss is not None:
                if target is None:
                    target = K.placeholder(None, K.ndim(output), K.dtype(output), K.is_sparse(output), name + "_target")
                self.endpoints[index] = Endpoint(name, output, loss, factor, target, mode == "temporal")
        self.fed = [each for each in self.endpoints.values() if each.is_fed]
        self._make_metrics(model)
        self._plain_results: dict[Metric, Tensor] = {}
        with K.name_scope("metrics"):
            for endpoint in self.endpoints.values():
                self._plain_results |= _measure(endpoint.metrics, endpoint, None)
        self._objectives: dict[bool, Objective] = {}
        self.select(model, any(modes))
        self.has_totals = True  # Whether the metrics may have been updated since they were last reset.
        self.trainable_state = model._get_trainable_state()

    def _make_metrics(self, model: Any) -> None:
        names, found = model.output_names, []
        for listed, prefix in ((model._compile_metrics, ""), (model._compile_weighted_metrics, "weighted_")):
            lists = _metric_lists(listed, names, prefix + "metrics")
            found.append({index: _stateful(each, lists[index], prefix) for index, each in self.endpoints.items()})
        taken = {"loss", *(each.name for each in model._added_metrics())}
        taken |= {each.name + "_loss" for each in self.endpoints.values() if len(names) > 1}
        self.metrics: list[Metric] = []
        for index, endpoint in self.endpoints.items():
            for by_name, kept in zip(found, (endpoint.metrics, endpoint.weighted_metrics)):
                for name, metric in by_name[index].items():
                    unique = stem = f"{endpoint.name}_{name}" if len(names) > 1 else name
                    suffix = 0
                    while unique in taken:
                        suffix += 1
                        unique = f"{stem}_{suffix}"
                    taken.add(unique)
                    metric._name = unique
                    kept.append(metric)
                self.metrics += kept
        self.loss_metrics: list[Metric] = []
        for endpoint in self.endpoints.values() if len(names) > 1 else ():
            endpoint.loss_metric = Mean(endpoint.name + "_loss")
            self.loss_metrics.append(endpoint.loss_metric)

    def select(self, model: Any, is_weighted: bool) -> None:
        """Makes the objective for batches with or without sample weights the current one."""
        if is_weighted not in self._objectives:
            with model._graph.as_default():
                weights = {each: each.new_weights() if is_weighted else None for each in self.endpoints.values()}
                self._objectives[is_weighted] = self._objective(model, weights)
        self.current = self._objectives[is_weighted]

    def weigh_by(self, model: Any, tensors: Sequence[Tensor | None]) -> None:
        """Makes an objective the current one whose sample weights are these tensors, one for each output."""
        self.current = self._objective(model, {each: tensors[index] for index, each in self.endpoints.items()})

    def _objective(self, model: Any, weights: dict[Endpoint, Tensor | None]) -> Objective:
        results = dict(self._plain_results)
        with K.name_scope("metrics"):
            for endpoint, given in weights.items():
                results |= _measure(endpoint.weighted_metrics, endpoint, given)
        total: Any = None
        with K.name_scope("loss"):
            for endpoint, given in weights.items():
                loss = endpoint.reduced_loss(given)
                if endpoint.loss_metric is not None:
                    results[endpoint.loss_metric] = endpoint.loss_metric(loss)
                total = endpoint.loss_weight * loss if total is None else total + endpoint.loss_weight * loss
            if total is None and not model.losses:
                raise ValueError("The model has no loss to optimize. Pass one to compile, or call add_loss first.")
            if added := model.get_losses_for(None) + model.get_losses_for(model.inputs):
                total = (0.0 if total is None else total) + tf.add_n(added)
        return Objective(tf.constant(0.0) if total is None else total, results, [weights[each] for each in self.fed])
