# Written by `python tools/write_stubs.py`.
from stillflow.api.saving.saved_model_builder import SavedModelBuilder as SavedModelBuilder
