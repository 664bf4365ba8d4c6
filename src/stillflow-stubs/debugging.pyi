# Written by `python tools/write_stubs.py`.
from stillflow import (assert_equal as assert_equal, assert_greater_equal as assert_greater_equal,
    assert_greater as assert_greater, assert_less_equal as assert_less_equal, assert_less as assert_less,
    assert_negative as assert_negative, assert_non_negative as assert_non_negative,
    assert_non_positive as assert_non_positive, assert_none_equal as assert_none_equal,
    assert_positive as assert_positive)
from stillflow.api.flow.assertions import (Assert as Assert, assert_integer as assert_integer,
    assert_near as assert_near, assert_proper_iterable as assert_proper_iterable,
    assert_rank_at_least as assert_rank_at_least, assert_rank_in as assert_rank_in, assert_rank as assert_rank,
    assert_same_float_dtype as assert_same_float_dtype, assert_scalar as assert_scalar, assert_shapes as assert_shapes,
    assert_type as assert_type, is_numeric_tensor as is_numeric_tensor)
from stillflow.api.math import numerics as _api_math_numerics
from stillflow.api.math.elementwise import (check_numerics as check_numerics, is_finite as is_finite, is_inf as is_inf,
    is_nan as is_nan)
from stillflow.api.math.sorting import (is_non_decreasing as is_non_decreasing,
    is_strictly_increasing as is_strictly_increasing)
from typing import Any
assert_all_finite = _api_math_numerics.verify_tensor_all_finite
def get_log_device_placement() -> Any:
    """The hint as it was last set."""
def set_log_device_placement(enabled: bool) -> None:
    """Remembers the hint."""
