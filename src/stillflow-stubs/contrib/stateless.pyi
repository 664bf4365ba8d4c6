# Written by `python tools/write_stubs.py`.
from stillflow.api.random import sampling as _api_random_sampling
from stillflow.api.random.sampling import (stateless_multinomial as stateless_multinomial,
    stateless_truncated_normal as stateless_truncated_normal)
from typing import Any
def __getattr__(name: str) -> Any: ...
stateless_random_normal = _api_random_sampling.stateless_normal
stateless_random_uniform = _api_random_sampling.stateless_uniform
