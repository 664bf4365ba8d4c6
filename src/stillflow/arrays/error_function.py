"""erf in float32 without SciPy, which takes longer to import than a few steps of a network with GELU take to run."""

from __future__ import annotations

import numpy as np

# A minimax fit of erf(x) / x in x squared, by reweighted least squares. It is right to about three ulp.
NUMERATOR = (1.1283791, 0.19040652, 0.052748736, 0.0037656208, 0.00028488308, 2.0500904e-06)
DENOMINATOR = (1.0, 0.50207615, 0.114109136, 0.014969224, 0.0011625369, 3.8091763e-05)
REACHES_ONE = 3.92


def _polynomial(x: np.ndarray, coefficients: tuple[float, ...]) -> np.ndarray:
    total = x * coefficients[-1] + coefficients[-2]
    for each in coefficients[-3::-1]:
        total *= x
        total += each
    return total


def erf(x: np.ndarray) -> np.ndarray:
    square = x * x
    ratio = x * _polynomial(square, NUMERATOR) / _polynomial(square, DENOMINATOR)
    return np.where(square > REACHES_ONE**2, np.sign(x), np.clip(ratio, -1, 1))
