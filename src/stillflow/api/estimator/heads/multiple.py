"""A head made of several, for a model with several tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stillflow.api.estimator.export.outputs import DEFAULT_KEY, ExportOutput, PredictOutput
from stillflow.api.estimator.heads import checks
from stillflow.api.estimator.heads.base import Head, LossSpec, Named, TrainOpFn, train_op_for
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.feature_column.cache import Features
from stillflow.api.public import tf
from stillflow.core.kinds import Nest
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable


def _all_served(specs: dict[str, EstimatorSpec]) -> dict[str, ExportOutput]:
    """Each head's outputs under its name. The first head's default is the model's."""
    served = {DEFAULT_KEY: next(iter(specs.values())).export_outputs[DEFAULT_KEY]}
    tensors: dict[str, Tensor] = {}
    for name, spec in specs.items():
        served |= {name if key == DEFAULT_KEY else f"{name}/{key}": each for key, each in spec.export_outputs.items()}
        if isinstance(plain := spec.export_outputs.get("predict"), PredictOutput):
            tensors |= {f"{name}/{key}": each for key, each in plain.outputs.items()}
    return served | {"predict": PredictOutput(tensors)}


class MultiHead(Head):
    """Trains on the weighted sum of its heads' losses. Labels are a dict by head name, and logits may be."""

    def __init__(self, heads: Sequence[Any], head_weights: Sequence[float] | None = None) -> None:
        if not heads or not all(head.name for head in heads):
            raise ValueError("Give at least one head, and give each a name.")
        if head_weights and len(head_weights) != len(heads):
            raise ValueError(f"There are {len(heads)} heads, but {len(head_weights)} head_weights.")
        self._heads = {head.name: head for head in heads}
        self._weights = dict(zip(self._heads, head_weights or [1.0] * len(heads)))
        self.name, self.logits_dimension = "_".join(self._heads), sum(head.logits_dimension for head in heads)

    def _shares(self, logits: Any) -> Named:
        if isinstance(logits, dict):
            return logits
        widths = [head.logits_dimension for head in self._heads.values()]
        pieces = tf.split(checks.checked_logits(logits, self.logits_dimension), widths, -1, name="split_logits")
        return dict(zip(self._heads, pieces))

    def _weighted(self, values: Named) -> Named:
        return {name: value * self._weights[name] for name, value in values.items()}

    def _sum(self, losses: Named, penalties: Sequence[Tensor] | None = None) -> Tensor:
        return tf.add_n([*self._weighted(losses).values(), *(penalties or ())], "merge_losses")

    def predictions(self, logits: Nest, keys: Sequence[str] | None = None) -> Named:
        """Each head's predictions, under pairs of its name and their keys."""
        made = {name: self._heads[name].predictions(share, keys) for name, share in self._shares(logits).items()}
        return {(name, key): value for name, own in made.items() for key, value in own.items()}

    def create_loss(self, features: Features, mode: str | None, logits: Nest, labels: Named) -> LossSpec:
        """The summed loss, and its parts by head name."""
        shares = self._shares(logits)
        parts = [head.create_loss(features, mode, shares[name], labels[name]) for name, head in self._heads.items()]
        totals, losses, weights, processed = (dict(zip(self._heads, field)) for field in zip(*parts))
        return LossSpec(self._sum(totals), self._weighted(losses), self._weighted(weights), processed)

    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Nest,
        labels: Nest = None,
        optimizer: Any = None,
        train_op_fn: TrainOpFn = None,
        regularization_losses: Sequence[Tensor] | None = None,
        *,
        trainable_variables: Sequence[Variable] | None = None,
        update_ops: Sequence[Any] | None = None,
    ) -> EstimatorSpec:
        if mode != ModeKeys.PREDICT and not (isinstance(labels, dict) and self._heads.keys() <= labels.keys()):
            raise ValueError(f"The labels must be a dict with the keys {list(self._heads)}, not {labels!r}.")
        shares = self._shares(logits)
        specs = {
            name: head.create_estimator_spec(
                features, mode, shares[name], labels and labels[name], train_op_fn=lambda loss: tf.no_op()
            )
            for name, head in self._heads.items()
        }
        predictions = {(name, key): each for name, spec in specs.items() for key, each in spec.predictions.items()}
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(mode, predictions, export_outputs=_all_served(specs))
        loss = self._sum({name: spec.loss for name, spec in specs.items()}, regularization_losses)
        if mode == ModeKeys.EVAL:
            metrics = (
                {"regularization_loss": tf.metrics.mean(tf.add_n(regularization_losses))}
                if regularization_losses
                else {}
            )
            for name, spec in specs.items():
                metrics |= {f"loss/{name}": tf.metrics.mean(spec.loss), **spec.eval_metric_ops}
            return EstimatorSpec(mode, predictions, loss, eval_metric_ops=metrics)
        with tf.name_scope(""):
            tf.summary.scalar("loss", loss)
        train_op = train_op_for(loss, optimizer, train_op_fn, trainable_variables)
        return EstimatorSpec(mode, predictions, loss, tf.group(train_op, *(update_ops or ())))
