# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.estimators import model_to_estimator as model_to_estimator
