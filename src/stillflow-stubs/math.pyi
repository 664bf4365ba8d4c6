# Written by `python tools/write_stubs.py`.
from stillflow import (acosh as acosh, acos as acos, asinh as asinh, asin as asin, atan2 as atan2, atanh as atanh,
    atan as atan, betainc as betainc, cosh as cosh, erfc as erfc, igammac as igammac, igamma as igamma,
    invert_permutation as invert_permutation, polygamma as polygamma, rint as rint, sinh as sinh, tan as tan,
    zeta as zeta)
from stillflow.api.math import elementwise as _api_math_elementwise
from stillflow.api.math.complex_numbers import angle as angle, imag as imag, real as real
from stillflow.api.math.counting import bincount as bincount, confusion_matrix as confusion_matrix
from stillflow.api.math.elementwise import (abs as abs, accumulate_n as accumulate_n, add_n as add_n, add as add,
    ceil as ceil, conj as conj, cos as cos, digamma as digamma, divide as divide, equal as equal, erf as erf,
    expm1 as expm1, exp as exp, floordiv as floordiv, floormod as floormod, floor as floor,
    greater_equal as greater_equal, greater as greater, is_finite as is_finite, is_inf as is_inf, is_nan as is_nan,
    less_equal as less_equal, less as less, lgamma as lgamma, log1p as log1p, log_sigmoid as log_sigmoid,
    logical_and as logical_and, logical_not as logical_not, logical_or as logical_or, logical_xor as logical_xor,
    log as log, maximum as maximum, minimum as minimum, multiply_no_nan as multiply_no_nan, multiply as multiply,
    negative as negative, not_equal as not_equal, pow as pow, reciprocal_no_nan as reciprocal_no_nan,
    reciprocal as reciprocal, round as round, rsqrt as rsqrt, scalar_mul as scalar_mul, sigmoid as sigmoid,
    sign as sign, sin as sin, sqrt as sqrt, squared_difference as squared_difference, square as square,
    subtract as subtract, tanh as tanh, truediv as truediv)
from stillflow.api.math.reductions import (argmax as argmax, argmin as argmin, count_nonzero as count_nonzero,
    cumprod as cumprod, cumsum as cumsum, cumulative_logsumexp as cumulative_logsumexp, reduce_all as reduce_all,
    reduce_any as reduce_any, reduce_euclidean_norm as reduce_euclidean_norm, reduce_logsumexp as reduce_logsumexp,
    reduce_max as reduce_max, reduce_mean as reduce_mean, reduce_min as reduce_min, reduce_prod as reduce_prod,
    reduce_std as reduce_std, reduce_sum as reduce_sum, reduce_variance as reduce_variance)
from stillflow.api.math.segments import (segment_max as segment_max, segment_mean as segment_mean,
    segment_min as segment_min, segment_prod as segment_prod, segment_sum as segment_sum,
    unsorted_segment_max as unsorted_segment_max, unsorted_segment_mean as unsorted_segment_mean,
    unsorted_segment_min as unsorted_segment_min, unsorted_segment_prod as unsorted_segment_prod,
    unsorted_segment_sqrt_n as unsorted_segment_sqrt_n, unsorted_segment_sum as unsorted_segment_sum)
from stillflow.api.math.sorting import (is_non_decreasing as is_non_decreasing,
    is_strictly_increasing as is_strictly_increasing)
from stillflow.api.math.special import (bessel_i0 as bessel_i0, bessel_i1 as bessel_i1, lbeta as lbeta,
    polyval as polyval)
from stillflow.api.nn.activations import softplus as softplus, softsign as softsign
from stillflow.api.nn.classification import (in_top_k as in_top_k, log_softmax as log_softmax, softmax as softmax,
    top_k as top_k)
from stillflow.api.nn.normalization import l2_normalize as l2_normalize, zero_fraction as zero_fraction
from typing import Any
def bessel_i0e(x: Any, name: Any = None) -> Any:
    """Builds one BesselI0e op. Inputs: x (T). Outputs: y (T)."""
def bessel_i1e(x: Any, name: Any = None) -> Any:
    """Builds one BesselI1e op. Inputs: x (T). Outputs: y (T)."""
divide_no_nan = _api_math_elementwise.div_no_nan
mod = _api_math_elementwise.floormod
def nextafter(x1: Any, x2: Any, name: Any = None) -> Any:
    """Builds one NextAfter op. Inputs: x1 (T), x2 (T). Outputs: output (T)."""
def xdivy(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one Xdivy op. Inputs: x (T), y (T). Outputs: z (T)."""
def xlogy(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one Xlogy op. Inputs: x (T), y (T). Outputs: z (T)."""
