# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.saving import saved_models as _api_keras_saving_saved_models
from typing import Any
def __getattr__(name: str) -> Any: ...
load_keras_model = _api_keras_saving_saved_models.load_from_saved_model
python: Any
save_keras_model = _api_keras_saving_saved_models.export_saved_model
