"""Which variables an Estimator takes from another model's checkpoint."""

from __future__ import annotations

import os
from collections import namedtuple
from typing import Any

from stillflow.api.saving.initial_values import VocabInfo
from stillflow.api.saving.saved_model_loader import variables_prefix

_Fields = namedtuple(
    "_Fields", "ckpt_to_initialize_from vars_to_warm_start var_name_to_vocab_info var_name_to_prev_var_name"
)


class WarmStartSettings(_Fields):
    """The arguments of `tf.train.warm_start`."""

    def __new__(
        cls,
        ckpt_to_initialize_from: str | os.PathLike[str],
        vars_to_warm_start: Any = ".*",
        var_name_to_vocab_info: dict[str, VocabInfo] | None = None,
        var_name_to_prev_var_name: dict[str, str] | None = None,
    ) -> WarmStartSettings:
        if not ckpt_to_initialize_from:
            raise ValueError("WarmStartSettings needs a checkpoint or its folder as ckpt_to_initialize_from.")
        vocabularies, old_names = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
        return super().__new__(cls, ckpt_to_initialize_from, vars_to_warm_start, vocabularies, old_names)


WarmStart = str | bytes | os.PathLike[str] | WarmStartSettings | None


def as_settings(source: WarmStart) -> WarmStartSettings | None:
    """A path may name a checkpoint, a folder of them, or a SavedModel."""
    if source is None or isinstance(source, WarmStartSettings):
        return source
    if not isinstance(source, str | bytes | os.PathLike):
        raise ValueError(f"warm_start_from must be a path or WarmStartSettings, not {source!r}.")
    path = os.fsdecode(source)
    exported = variables_prefix(path)
    return WarmStartSettings(exported if os.path.exists(exported + ".index") else path)
