"""`RunConfig`: where and how often an Estimator saves, and this process's place in `TF_CONFIG`."""

from __future__ import annotations

import copy
import json
import numbers
import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from stillflow.api.estimator.arguments import check_positive, fn_args
from stillflow.api.train.clusters import ClusterSpec
from stillflow.core.kinds import Message
from stillflow.core.operation import Operation
from stillflow.formats import protos

Value = TypeVar("Value")
Config = TypeVar("Config", bound="RunConfig")

_UNSET: Any = object()
_DATA_PARALLEL_ADVICE = (
    "To train on several processes, start the program with `stillflow run --workers N`, wrap its optimizer in "
    "hvd.DistributedOptimizer, and pass hvd.BroadcastGlobalVariablesHook(0) to train; hvd is horovod.tensorflow."
)


class TaskType:
    """The job names of a `TF_CONFIG`."""

    MASTER, PS, WORKER, CHIEF, EVALUATOR = "master", "ps", "worker", "chief", "evaluator"


class Fact(Generic[Value]):
    """A read-only attribute. Its value lies under the same name with an underscore, where programs also set it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, config: object, owner: type | None = None) -> Value:
        return self if config is None else getattr(config, "_" + self.name)  # type: ignore[return-value]

    def __set__(self, config: object, value: Value) -> None:
        raise AttributeError(f"{self.name} is read-only; use config.replace({self.name}=...) for a changed copy.")


class Setting(Fact[Value]):
    """One that `replace` may change."""


def _environment() -> dict[str, Any]:
    try:
        described = json.loads(os.environ.get("TF_CONFIG") or "{}")
    except ValueError as error:
        raise ValueError(f"The environment variable TF_CONFIG is not JSON: {error}") from None
    if not isinstance(described, dict):
        raise ValueError("The environment variable TF_CONFIG must hold a JSON object.")
    return described


def default_session_config() -> Message:
    """The `ConfigProto` of an Estimator that was given none."""
    return protos.ConfigProto(allow_soft_placement=True)


class RunConfig:
    """An Estimator's folder, seed, and periods of saving and logging."""

    model_dir = Setting[Any]()
    tf_random_seed = Setting[int | None]()
    save_summary_steps = Setting[int | None]()
    save_checkpoints_steps = Setting[int | None]()
    save_checkpoints_secs = Setting[float | None]()
    session_config = Setting[Any]()
    keep_checkpoint_max = Setting[int | None]()
    keep_checkpoint_every_n_hours = Setting[float]()
    log_step_count_steps = Setting[int | None]()
    train_distribute = Setting[None]()
    device_fn = Setting[Callable[[Operation], str] | None]()
    protocol = Setting[str | None]()
    eval_distribute = Setting[None]()
    experimental_distribute = Setting[None]()
    experimental_max_worker_delay_secs = Setting[int | None]()
    session_creation_timeout_secs = Setting[float]()

    cluster_spec = Fact[ClusterSpec]()
    service = Fact[dict[str, Any] | None]()
    task_type = Fact[str]()
    task_id = Fact[int]()
    global_id_in_cluster = Fact[int | None]()
    master = Fact[str]()
    evaluation_master = Fact[str]()
    is_chief = Fact[bool]()
    num_ps_replicas = Fact[int]()
    num_worker_replicas = Fact[int]()

    def __init__(
        self,
        model_dir: str | os.PathLike[str] | None = None,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_steps: int | None = _UNSET,
        save_checkpoints_secs: float | None = _UNSET,
        session_config: Message | None = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        train_distribute: None = None,
        device_fn: Callable[[Operation], str] | None = None,
        protocol: str | None = None,
        eval_distribute: None = None,
        experimental_distribute: None = None,
        experimental_max_worker_delay_secs: int | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        settings = {name: value for name, value in locals().items() if name != "self"}
        if save_checkpoints_secs is _UNSET:
            settings["save_checkpoints_secs"] = 600 if save_checkpoints_steps is _UNSET else None
        if save_checkpoints_steps is _UNSET:
            settings["save_checkpoints_steps"] = None
        described = _environment()
        if (folder := described.get("model_dir")) is not None:
            if model_dir and os.fspath(model_dir) != folder:
                raise ValueError(f"model_dir is {model_dir!r} here, but {folder!r} in TF_CONFIG; give only one.")
            settings["model_dir"] = folder
        self._change(settings)
        self._find_place(described)

    def replace(self: Config, **kwargs: Any) -> Config:
        """A copy with some settings changed."""
        changed = copy.deepcopy(self)
        changed._change(kwargs)
        return changed

    def _change(self, settings: dict[str, Any]) -> None:
        periods = ("save_checkpoints_steps", "save_checkpoints_secs")
        chosen = [name for name in periods if settings.get(name) is not None]
        if len(chosen) > 1:
            raise ValueError("Give either save_checkpoints_steps or save_checkpoints_secs, not both.")
        for name, value in {**dict.fromkeys(periods if chosen else ()), **settings}.items():
            if not any(isinstance(vars(kind).get(name), Setting) for kind in type(self).__mro__):
                raise ValueError(f"{name!r} is not a setting of {type(self).__name__} that can be replaced.")
            setattr(self, "_" + name, os.fspath(value) if isinstance(value, os.PathLike) else value)
        self._check()

    def _check(self) -> None:
        if self.train_distribute or self.eval_distribute or self.experimental_distribute:
            raise NotImplementedError(f"Stillflow leaves out distribution strategies. {_DATA_PARALLEL_ADVICE}")
        if self.model_dir is not None and not self.model_dir:
            raise ValueError("model_dir is empty; name a folder, or give None for a temporary one.")
        for name in ("save_summary_steps", "save_checkpoints_steps", "save_checkpoints_secs", "keep_checkpoint_max"):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)}.")
        positive = ("keep_checkpoint_every_n_hours", "log_step_count_steps", "session_creation_timeout_secs")
        check_positive(**{name: getattr(self, name) for name in positive})
        for name in ("tf_random_seed", "experimental_max_worker_delay_secs"):
            if not isinstance(getattr(self, name), numbers.Integral | None):
                raise ValueError(f"{name} must be an integer, not {getattr(self, name)!r}.")
        if self.session_config is not None and not protos.is_message(self.session_config, "ConfigProto"):
            raise ValueError(f"session_config must be a tf.ConfigProto, not {self.session_config!r}.")
        if self.device_fn is not None and not (callable(self.device_fn) and fn_args(self.device_fn) == ("op",)):
            raise ValueError("device_fn must be a function whose one parameter is named 'op'.")
        if self.protocol not in (None, "grpc", "grpc+verbs"):
            raise ValueError(f"protocol must be 'grpc' or 'grpc+verbs', not {self.protocol!r}.")

    def _find_place(self, described: dict[str, Any]) -> None:
        """One trainer, with or without an evaluator beside it, is all the cluster that can be had."""
        cluster, task = ClusterSpec(described.get("cluster", {})), described.get("task", {})
        sizes = {job: cluster.num_tasks(job) for job in cluster.jobs if job != TaskType.EVALUATOR}
        if sizes.get(TaskType.PS) or sum(sizes.values()) > 1:
            wanted = "parameter servers" if sizes.get(TaskType.PS) else "workers that share their variables"
            raise NotImplementedError(
                f"TF_CONFIG asks for {wanted}, which Stillflow leaves out; unset it. {_DATA_PARALLEL_ADVICE}"
            )
        trainer = next((job for job, size in sizes.items() if size), TaskType.WORKER)
        self._task_type, self._task_id = task.get("type", trainer), int(task.get("index", 0))
        self._is_chief = self._task_type == trainer
        if self._task_id or not (self._is_chief or (cluster and self._task_type == TaskType.EVALUATOR)):
            raise ValueError(f"The task {task} of TF_CONFIG is not in its cluster, {cluster.as_dict()}.")
        self._cluster_spec = cluster if self._is_chief else ClusterSpec({})
        self._global_id_in_cluster = 0 if self._is_chief else None
        self._num_ps_replicas, self._num_worker_replicas = 0, int(self._is_chief)
        self._service = described.get("service")
        self._master = described.get("session_master", "")
        self._evaluation_master = described.get("eval_session_master", "")
