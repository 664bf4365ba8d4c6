# Written by `python tools/write_stubs.py`.
from stillflow.contrib.older_estimators import fitting as _contrib_older_estimators_fitting
from stillflow.contrib.older_estimators.experiments import ValidationMonitor as ValidationMonitor
from stillflow.formats.protos import SessionLog as SessionLog, Summary as Summary
replace_monitors_with_hooks = _contrib_older_estimators_fitting.with_estimator
