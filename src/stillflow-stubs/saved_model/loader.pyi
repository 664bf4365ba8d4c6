# Written by `python tools/write_stubs.py`.
from stillflow.api.saving import saved_model_loader as _api_saving_saved_model_loader
from stillflow.api.saving.saved_model_loader import load as load
maybe_saved_model_directory = _api_saving_saved_model_loader.contains_saved_model
