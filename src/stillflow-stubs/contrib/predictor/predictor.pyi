# Written by `python tools/write_stubs.py`.
from stillflow.contrib.predictors import Predictor as Predictor
