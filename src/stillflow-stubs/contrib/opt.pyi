# Written by `python tools/write_stubs.py`.
from stillflow.contrib.optimizers import (AdaMaxOptimizer as AdaMaxOptimizer, AdamWOptimizer as AdamWOptimizer,
    DecoupledWeightDecayExtension as DecoupledWeightDecayExtension, LazyAdamOptimizer as LazyAdamOptimizer,
    MomentumWOptimizer as MomentumWOptimizer, MovingAverageOptimizer as MovingAverageOptimizer,
    NadamOptimizer as NadamOptimizer, extend_with_decoupled_weight_decay as extend_with_decoupled_weight_decay)
from stillflow.contrib.scipy_optimizer import (ExternalOptimizerInterface as ExternalOptimizerInterface,
    ScipyOptimizerInterface as ScipyOptimizerInterface)
from typing import Any
def __getattr__(name: str) -> Any: ...
