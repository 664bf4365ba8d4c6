# Written by `python tools/write_stubs.py`.
from stillflow.contrib.estimator_wrappers import CrossShardOptimizer as CrossShardOptimizer
