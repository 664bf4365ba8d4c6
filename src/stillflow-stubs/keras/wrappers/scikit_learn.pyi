# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.scikit_learn import KerasClassifier as KerasClassifier, KerasRegressor as KerasRegressor
