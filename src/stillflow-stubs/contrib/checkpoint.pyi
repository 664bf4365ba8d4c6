# Written by `python tools/write_stubs.py`.
from stillflow.api.saving.object_checkpoints import CheckpointManager as CheckpointManager
from stillflow.api.saving.object_graph import list_objects as list_objects
from stillflow.api.saving.object_saver import object_metadata as object_metadata
from stillflow.api.tracking import python_state as _api_tracking_python_state, trackable as _api_tracking_trackable
from stillflow.api.tracking.containers import List as List, Mapping as Mapping, UniqueNameTracker as UniqueNameTracker
from stillflow.api.tracking.python_state import NumpyState as NumpyState
from stillflow.api.tracking.trackable import NoDependency as NoDependency
from typing import Any
def __getattr__(name: str) -> Any: ...
Checkpointable = _api_tracking_trackable.AutoTrackable
CheckpointableBase = _api_tracking_trackable.Trackable
PythonStateWrapper = _api_tracking_python_state.PythonState
