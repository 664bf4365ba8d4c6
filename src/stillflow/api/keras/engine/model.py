"""`tf.keras.Model`."""

from __future__ import annotations

from stillflow.api.keras.engine.network import Network
from stillflow.api.keras.saving.mixin import Saving
from stillflow.api.keras.training.mixin import Training


class Model(Training, Saving, Network):
    """A network that can be trained and saved. Give it `inputs` and `outputs`, or subclass it and define `call`."""
