# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.engine.precision import (Policy as Policy, global_policy as global_policy,
    set_policy as set_policy)
