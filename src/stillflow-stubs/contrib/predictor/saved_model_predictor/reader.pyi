# Written by `python tools/write_stubs.py`.
from stillflow.api.saving import saved_model_loader as _api_saving_saved_model_loader
from stillflow.api.saving.saved_model_loader import get_saved_model_tag_sets as get_saved_model_tag_sets
from typing import Any
def __getattr__(name: str) -> Any: ...
read_saved_model = _api_saving_saved_model_loader.parse_saved_model
