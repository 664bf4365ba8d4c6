# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.engine.cloning import clone_model as clone_model
from stillflow.api.keras.engine.model import Model as Model
from stillflow.api.keras.engine.sequential import Sequential as Sequential
from stillflow.api.keras.saving.building import (model_from_config as model_from_config,
    model_from_json as model_from_json, model_from_yaml as model_from_yaml)
from stillflow.api.keras.saving.model_files import load_model as load_model, save_model as save_model
