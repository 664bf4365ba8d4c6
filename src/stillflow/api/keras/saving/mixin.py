"""The methods with which a model saves and loads itself. What they need loads when they are called."""

from __future__ import annotations

import os
from typing import Any

KERAS_VERSION = "2.2.4-tf"
# What a model is marked with if it has layers from a later file, which 1.15 lacks.
_LATER_VERSION = "2.15.0"

PathLike = str | os.PathLike[str]


class Saving:
    """The part of `Model` that deals with files."""

    def save(
        self,
        filepath: PathLike,
        overwrite: bool = True,
        include_optimizer: bool = True,
        save_format: str | None = None,
        signatures: Any = None,
    ) -> None:
        """Writes the layers, the weights and the optimizer's state: as HDF5, or with "tf" as a SavedModel."""
        from stillflow.api.keras.saving import model_files

        model_files.save_model(self, filepath, overwrite, include_optimizer, save_format, signatures)

    def save_weights(self, filepath: PathLike, overwrite: bool = True, save_format: str | None = None) -> None:
        """Writes the weights: as HDF5 if the name ends in .h5, .hdf5 or .keras, and otherwise as a checkpoint."""
        from stillflow.api.keras.saving import weight_files

        weight_files.save_weights(self, filepath, overwrite, save_format)

    def load_weights(self, filepath: PathLike, by_name: bool = False) -> Any:
        """Reads an HDF5 file, by the layers' order or names, or a checkpoint, whose load status is returned."""
        from stillflow.api.keras.saving import weight_files

        return weight_files.load_weights(self, filepath, by_name)

    def _updated_config(self: Any) -> dict[str, Any]:
        described = {"class_name": type(self).__name__, "config": self.get_config()}
        is_later = any("_needs_later_keras" in vars(layer) for layer in (self, *self.submodules))
        return described | {"keras_version": _LATER_VERSION if is_later else KERAS_VERSION, "backend": "tensorflow"}

    def to_json(self, **kwargs: Any) -> str:
        """The layers without their weights, for `model_from_json`. The keywords go to `json.dumps`."""
        from stillflow.api.keras.saving import config_text

        return config_text.to_json(self._updated_config(), **kwargs)

    def to_yaml(self, **kwargs: Any) -> str:
        """The layers without their weights, for `model_from_yaml`. The keywords go to `yaml.dump`."""
        from stillflow.api.keras.saving import config_text

        return config_text.to_yaml(self._updated_config(), **kwargs)
