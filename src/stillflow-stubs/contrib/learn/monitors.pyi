# Written by `python tools/write_stubs.py`.
from stillflow import SessionLog as SessionLog, Summary as Summary
from stillflow.contrib.older_estimators import fitting as _contrib_older_estimators_fitting
from stillflow.contrib.older_estimators.experiments import ValidationMonitor as ValidationMonitor
from typing import Any
def __getattr__(name: str) -> Any: ...
replace_monitors_with_hooks = _contrib_older_estimators_fitting.with_estimator
