"""`keras.backend`: Keras's state, and TensorFlow's ops under Keras's names. Layers import it as `K`."""
# ruff: noqa: F403

from stillflow.api.keras.backend.arithmetic import *
from stillflow.api.keras.backend.branches import *
from stillflow.api.keras.backend.entropies import *
from stillflow.api.keras.backend.functions import *
from stillflow.api.keras.backend.networks import *
from stillflow.api.keras.backend.random import *
from stillflow.api.keras.backend.settings import *
from stillflow.api.keras.backend.shaping import *
from stillflow.api.keras.backend.state import *
from stillflow.api.keras.backend.variables import *
from stillflow.api.keras.backend.windows import *
