# Written by `python tools/write_stubs.py`.
from stillflow.api.saving.saved_model_builder import main_op_with_restore as main_op_with_restore, main_op as main_op
