"""When `train_and_evaluate` exports a model, and which exports it keeps."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from stillflow.api.estimator.arguments import check_parameters, check_positive
from stillflow.api.estimator.evaluation import Metrics, recorded_scalars
from stillflow.api.estimator.export.saved_models import versions_in
from stillflow.api.estimator.spec import LOSS_METRIC_KEY
from stillflow.core.scopes import GraphKeys

if TYPE_CHECKING:
    from stillflow.api.estimator.estimator import Estimator


class Exporter:
    """Is offered the model after each evaluation."""

    @property
    def name(self) -> str:
        """The name of its folder under `model_dir/export`."""
        raise NotImplementedError(f"{type(self).__name__} must define name.")

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str,
        eval_result: Metrics,
        is_the_final_export: bool,
    ) -> bytes | None:
        """The path of a new export, or None if this model is passed over."""
        raise NotImplementedError(f"{type(self).__name__} must define export.")


class LatestExporter(Exporter):
    """Exports after every evaluation, and keeps the newest few."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Callable[[], Any] | None,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        check_positive(exports_to_keep=exports_to_keep)
        self._name, self._exports_to_keep = name, exports_to_keep
        self._export_arguments: tuple[Any, ...] = serving_input_receiver_fn, assets_extra, as_text

    @property
    def name(self) -> str:
        return self._name

    def _wants(self, estimator: Estimator, eval_result: Metrics, is_final: bool) -> bool:
        return True

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str,
        eval_result: Metrics,
        is_the_final_export: bool,
    ) -> bytes | None:
        if not self._wants(estimator, eval_result, is_the_final_export):
            return None
        receiver_fn, assets_extra, as_text = self._export_arguments
        exported = estimator.export_saved_model(export_path, receiver_fn, assets_extra, as_text, checkpoint_path)
        self._garbage_collect_exports(export_path)
        return exported

    def _garbage_collect_exports(self, export_dir_base: str) -> None:
        for stale in versions_in(export_dir_base)[: -self._exports_to_keep] if self._exports_to_keep else ():
            shutil.rmtree(stale, ignore_errors=True)


class FinalExporter(LatestExporter):
    """Exports once, when training has reached `max_steps`."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Callable[[], Any],
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep=None)

    def _wants(self, estimator: Estimator, eval_result: Metrics, is_final: bool) -> bool:
        return is_final


def _has_lower_loss(best_eval_result: Metrics, current_eval_result: Metrics) -> bool:
    """Whether the current evaluation's loss is below the best one's."""
    return current_eval_result[LOSS_METRIC_KEY] < best_eval_result[LOSS_METRIC_KEY]


class BestExporter(LatestExporter):
    """Exports each model that beats all before it, those of earlier runs included."""

    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: Callable[[], Any] | None = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[..., bool] = _has_lower_loss,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if compare_fn is None:
            raise ValueError("compare_fn must be a function; leave it out to compare losses.")
        check_parameters("compare_fn", compare_fn, ["best_eval_result", "current_eval_result"])
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        self._compare_fn, self._event_file_pattern = compare_fn, event_file_pattern
        self._model_dir: str | None = None
        self._best_eval_result: Metrics | None = None

    def _is_record(self, metrics: Metrics) -> bool:
        best = self._best_eval_result
        if is_better := best is None or self._compare_fn(best_eval_result=best, current_eval_result=metrics):
            self._best_eval_result = metrics
        return is_better

    def _wants(self, estimator: Estimator, eval_result: Metrics, is_final: bool) -> bool:
        if self._event_file_pattern and self._model_dir != estimator.model_dir:
            self._model_dir, self._best_eval_result = estimator.model_dir, None
            for step, earlier in recorded_scalars(os.path.join(self._model_dir, self._event_file_pattern)):
                # This evaluation is on record already, and could never beat itself.
                if step != eval_result.get(GraphKeys.GLOBAL_STEP):
                    self._is_record(earlier)
        return self._is_record(eval_result)
