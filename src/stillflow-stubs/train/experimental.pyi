# Written by `python tools/write_stubs.py`.
from stillflow.api.tracking.python_state import PythonState as PythonState
from stillflow.api.train.loss_scales import (DynamicLossScale as DynamicLossScale, FixedLossScale as FixedLossScale,
    LossScale as LossScale, MixedPrecisionLossScaleOptimizer as MixedPrecisionLossScaleOptimizer,
    disable_mixed_precision_graph_rewrite as disable_mixed_precision_graph_rewrite,
    enable_mixed_precision_graph_rewrite as enable_mixed_precision_graph_rewrite)
